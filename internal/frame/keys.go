package frame

// someKey has letters, digits and the usual separators, so that a function which takes a part of it finds one.
const someKey = "A1-b2/C3:d4.E5_f6"

// StaysNull is for a null key, which a function that makes a new key was given as the empty one.
// If the function only passed that on, as strings.ToLower does, then the new key is null too. If it
// returns the empty key for another one as well, it has taken that from the value, and it is a key like any other.
func StaysNull[T any](newKey func(key string, value T) string, value T, result string) (null bool) {
	if result != "" {
		return false
	}
	defer func() { null = recover() != nil || null }() // a function that fails on the key depends on it
	return newKey(someKey, value) != ""
}
