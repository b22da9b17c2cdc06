//go:build !cgo

package kafka

// Without this, the compiler would only list the binding's types as undefined.
type _ goka_needs_cgo__install_a_C_compiler_and_set_CGO_ENABLED_to_1
