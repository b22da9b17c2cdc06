package registry

import (
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// writtenMessage returns the identity of the message that some indexes point to in a schema.
// It is zero if there is none, which the deserializer reports.
func writtenMessage(schema string, indexes []int) identity {
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse("schema.proto", strings.NewReader(schema), handler)
	if err != nil {
		return identity{}
	}
	parsed, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return identity{}
	}
	file := parsed.FileDescriptorProto()
	name, message := protoreflect.FullName(file.GetPackage()), &descriptorpb.DescriptorProto{NestedType: file.GetMessageType()}
	for _, i := range indexes {
		if i >= len(message.GetNestedType()) {
			return identity{}
		}
		message = message.GetNestedType()[i]
		name = name.Append(protoreflect.Name(message.GetName()))
	}
	return messageIdentity(name, message)
}

func generatedMessage(d protoreflect.MessageDescriptor) identity {
	return messageIdentity(d.FullName(), protodesc.ToDescriptorProto(d))
}

// messageIdentity knows a field by its name, its number and, if it is a scalar, its type. The others are not resolved.
func messageIdentity(name protoreflect.FullName, message *descriptorpb.DescriptorProto) identity {
	id := identity{names: []string{string(name)}}
	for _, f := range message.GetField() {
		field := fmt.Sprintf("%s = %d", f.GetName(), f.GetNumber())
		if f.GetTypeName() == "" {
			field = fmt.Sprint(protoreflect.Kind(f.GetType()), " ", field)
		}
		id.fields = append(id.fields, field)
	}
	return id
}
