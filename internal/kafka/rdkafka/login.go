package rdkafka

// #include "api.h"
import "C"

import (
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// SetOAuthBearerToken sets the token for all later logins. Any goroutine may call it.
func (h *handle) SetOAuthBearerToken(token ck.OAuthBearerToken) error {
	texts := []*C.char{C.CString(token.TokenValue), C.CString(token.Principal)}
	for name, value := range token.Extensions {
		texts = append(texts, C.CString(name), C.CString(value))
	}
	defer func() {
		for _, text := range texts {
			C.free(unsafe.Pointer(text))
		}
	}()
	extensions := texts[2:]
	var problem [textBytes]C.char
	code := C.rd_kafka_oauthbearer_set_token(h.client, texts[0], C.int64_t(token.Expiration.UnixMilli()), texts[1],
		unsafe.SliceData(extensions), C.size_t(len(extensions)), &problem[0], textBytes)
	if code != 0 {
		return ck.NewError(ck.ErrorCode(code), C.GoString(&problem[0]), false)
	}
	return nil
}
