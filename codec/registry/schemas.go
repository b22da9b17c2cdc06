package registry

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/cache"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"google.golang.org/protobuf/proto"
)

// maxParsedSchemas is as many as a deserializer keeps.
const maxParsedSchemas = 1000

// schemas makes a deserializer's requests ahead of it. Its client caches the
// answers. Inside the deserializer, a reply that is cut short could not be told
// from a message that is.
type schemas struct {
	base     *serde.BaseDeserializer
	topic    string
	goType   reflect.Type
	verdicts *cache.LRUCache // by a schema's text and a message's indexes
}

// schemasOf returns nil if the deserializer does not show its registry. goType is what it decodes into.
func schemasOf(d Deserializer, topic string, goType reflect.Type) *schemas {
	base := embedded[serde.BaseDeserializer](d)
	if base == nil {
		return nil
	}
	verdicts, _ := cache.NewLRUCache(maxParsedSchemas) // only a capacity below 1 fails
	return &schemas{base, topic, goType, verdicts}
}

// embedded finds the part that confluent's serializers, or its deserializers, share. No method
// returns it, and naming their types would link every format into each program.
func embedded[Base any](in any) *Base {
	outer, wanted := reflect.Indirect(reflect.ValueOf(in)), reflect.TypeFor[Base]()
	if outer.Kind() != reflect.Struct {
		return nil
	}
	field, found := outer.Type().FieldByName(wanted.Name())
	if !found || field.Type != wanted {
		return nil
	}
	base, err := outer.FieldByIndexErr(field.Index)
	if err != nil || !base.CanAddr() {
		return nil
	}
	return base.Addr().Interface().(*Base)
}

// check fetches a message's schemas. It refuses another type than ours, and Avro that does not fit the writer's schema.
func (s *schemas) check(data []byte) error {
	var id serde.SchemaID
	writer, idBytes, err := s.base.GetWriterSchema(s.topic, nil, data, &id)
	if err != nil && id.ID == 0 && id.GUID == [16]byte{} {
		return err // there was no id to ask for
	}
	if err != nil {
		return requestFailure(err)
	}
	if writer.SchemaType == "PROTOBUF" {
		id.SchemaType = writer.SchemaType // with which the message indexes are read too
		if err := checkFrame(data, true); err != nil {
			return err
		}
		if _, err := s.base.SchemaIDDeserializer(s.topic, s.base.SerdeType, nil, data, &id); err != nil {
			return err
		}
	}
	written, err := s.verdictOn(writer, id.MessageIndexes)
	if err != nil {
		return err
	}
	reader, err := s.fetchReaderSchema(writer)
	if err != nil {
		return err
	}
	if isEncrypted := writer.RuleSet != nil && len(writer.RuleSet.EncodingRules) > 0; !isEncrypted {
		if err := written.checkBody(data[idBytes:]); err != nil {
			return err
		}
	}
	if reader == nil {
		return written.otherType
	}
	read, err := s.verdictOn(reader.SchemaInfo, nil)
	switch {
	case err != nil:
		return err
	case read.avro != nil: // the deserializer holds the writer's schema against this one
		return read.otherType
	case migrates(writer) || migrates(reader.SchemaInfo):
		return nil
	}
	return written.otherType
}

func migrates(schema schemaregistry.SchemaInfo) bool {
	return schema.RuleSet != nil && len(schema.RuleSet.MigrationRules) > 0
}

// A verdict holds for all messages of one type.
type verdict struct {
	avro               *avroSchema // nil for the other formats
	invalid, otherType error
}

func (v *verdict) checkBody(body []byte) error {
	if v.avro == nil {
		return v.invalid
	}
	return v.avro.check(body)
}

// verdictOn is given the indexes of a message of Protocol Buffers. It fails if a request to the registry does.
func (s *schemas) verdictOn(schema schemaregistry.SchemaInfo, indexes []int) (*verdict, error) {
	referenced, err := s.referencedBy(schema)
	if err != nil {
		return nil, err
	}
	key := struct{ text, indexes string }{text: schema.Schema}
	if len(indexes) > 1 || len(indexes) == 1 && indexes[0] > 0 {
		key.indexes = fmt.Sprintf("%.100s", fmt.Sprint(indexes))
	}
	if cached, found := s.verdicts.Get(key); found {
		return cached.(*verdict), nil
	}
	v := new(verdict)
	switch schema.SchemaType {
	case "", "AVRO":
		if v.avro, v.invalid = parseAvro(schema.Schema, referenced); v.avro != nil {
			err = s.judge(v, v.avro.identity, avroStructIdentities(s.goType)...)
		}
	case "JSON":
		if !reflect.PointerTo(s.goType).Implements(reflect.TypeFor[json.Unmarshaler]()) {
			err = s.judge(v, jsonIdentity(schema.Schema), structIdentity(s.goType, "json"))
		}
	case "PROTOBUF":
		if len(indexes) == 0 {
			indexes = []int{0}
		}
		if message, is := reflect.New(s.goType).Interface().(proto.Message); is {
			if ours, writer := generatedMessage(message.ProtoReflect().Descriptor()), writtenMessage(schema.Schema, indexes); !ours.fits(writer) {
				v.otherType = otherType(ours, writer)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	s.verdicts.Put(key, v)
	return v, nil
}

// referencedBy returns the texts of the schemas that one refers to, each after its own references.
func (s *schemas) referencedBy(schema schemaregistry.SchemaInfo) (texts []string, err error) {
	for _, reference := range schema.References {
		found, err := s.base.Client.GetSchemaMetadataIncludeDeleted(reference.Subject, reference.Version, true)
		if err != nil {
			return nil, requestFailure(err)
		}
		nested, err := s.referencedBy(found.SchemaInfo)
		if err != nil {
			return nil, err
		}
		texts = append(texts, nested...)
		texts = append(texts, found.Schema)
	}
	return texts, nil
}

// fetchReaderSchema returns nil unless the deserializer is set to read with a schema of its own.
func (s *schemas) fetchReaderSchema(writer schemaregistry.SchemaInfo) (*schemaregistry.SchemaMetadata, error) {
	// A strategy may parse the writer's schema, so not all its errors are a request's.
	subject, err := s.base.SubjectNameStrategy(s.topic, s.base.SerdeType, writer)
	if isOutage(err) || isCutShort(err) {
		return nil, unavailable(err)
	}
	if err != nil {
		return nil, err
	}
	reader, err := s.base.GetReaderSchema(subject)
	if err != nil {
		return nil, requestFailure(err)
	}
	return reader, nil
}
