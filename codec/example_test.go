package codec_test

import (
	"fmt"

	"github.com/goka/goka/codec"
)

func ExampleJSON() {
	type click struct {
		Page string `json:"page"`
	}
	clicks := codec.JSON[click]()
	data, err := clicks.Encode(click{Page: "home"})
	fmt.Println(string(data), err)
	fmt.Println(clicks.Decode(data))
	// Output:
	// {"page":"home"} <nil>
	// {home} <nil>
}

func ExampleExactJSON() {
	documents := codec.ExactJSON[map[string]any]()
	fmt.Println(documents.Decode([]byte(`{"id":9007199254740993}`)))
	// Output: map[id:9007199254740993] <nil>
}
