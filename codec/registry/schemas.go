package registry

import (
	"reflect"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/cache"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
	"github.com/hamba/avro/v2"
)

// maxParsedSchemas is as many as a deserializer keeps.
const maxParsedSchemas = 1000

// schemas makes a deserializer's requests ahead of it. Its client caches the
// answers. Inside the deserializer, a reply that is cut short could not be told
// from a message that is.
type schemas struct {
	base   *serde.BaseDeserializer
	parsed *cache.LRUCache // from a schema's text to its avro.Schema, or to nil
}

// schemasOf finds the part that confluent's deserializers share. No method
// returns it, and naming their types would link every format into each program.
func schemasOf(d Deserializer) *schemas {
	outer := reflect.Indirect(reflect.ValueOf(d))
	if outer.Kind() != reflect.Struct {
		return nil
	}
	field, found := outer.Type().FieldByName("BaseDeserializer")
	if !found || field.Type != reflect.TypeFor[serde.BaseDeserializer]() {
		return nil
	}
	base, err := outer.FieldByIndexErr(field.Index)
	if err != nil || !base.CanAddr() {
		return nil
	}
	parsed, _ := cache.NewLRUCache(maxParsedSchemas) // only a capacity below 1 fails
	return &schemas{base.Addr().Interface().(*serde.BaseDeserializer), parsed}
}

// check fetches a message's schemas, and holds Avro against the writer's.
func (s *schemas) check(topic string, data []byte) error {
	var id serde.SchemaID
	writer, idBytes, err := s.base.GetWriterSchema(topic, nil, data, &id)
	if err != nil && id.ID == 0 && id.GUID == [16]byte{} {
		return err // there was no id to ask for
	}
	if err != nil {
		return requestFailure(err)
	}
	referenced, err := s.referencedBy(writer)
	if err != nil {
		return err
	}
	if err := s.fetchReaderSchema(topic, writer); err != nil {
		return err
	}
	isAvro := writer.SchemaType == "" || writer.SchemaType == "AVRO"
	isEncrypted := writer.RuleSet != nil && len(writer.RuleSet.EncodingRules) > 0
	if !isAvro || isEncrypted {
		return nil
	}
	return checkAvro(s.parseAvro(writer.Schema, referenced), data[idBytes:])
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

func (s *schemas) fetchReaderSchema(topic string, writer schemaregistry.SchemaInfo) error {
	// A strategy may parse the writer's schema, so not all its errors are a request's.
	subject, err := s.base.SubjectNameStrategy(topic, s.base.SerdeType, writer)
	if isOutage(err) || isCutShort(err) {
		return unavailable(err)
	}
	if err != nil {
		return err
	}
	reader, err := s.base.GetReaderSchema(subject)
	if err != nil {
		return requestFailure(err)
	}
	if reader != nil {
		_, err = s.referencedBy(reader.SchemaInfo)
	}
	return err
}

// parseAvro returns nil for a schema that it cannot parse. The deserializer may
// have a parser that can, and otherwise gives the error.
func (s *schemas) parseAvro(text string, referenced []string) avro.Schema {
	if cached, found := s.parsed.Get(text); found {
		schema, _ := cached.(avro.Schema)
		return schema
	}
	var names avro.SchemaCache
	for _, other := range referenced {
		_, _ = avro.ParseWithCache(other, "", &names) // a failure shows where the name is used
	}
	schema, _ := avro.ParseWithCache(text, "", &names)
	s.parsed.Put(text, schema)
	return schema
}
