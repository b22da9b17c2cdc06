package registry

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/rest"
	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
)

// otherType refuses a writer that the deserializer would read as zeros or as nonsense.
func otherType(ours, writer identity) error {
	return fmt.Errorf("the value is of another type: it was written as %.300s, which has neither the name nor the fields of %.300s", writer, ours)
}

// judge notes whether a writer is of another type than our struct, which may have several identities.
// A struct need not be named as its record, so the fields alone cannot tell a version
// that has gained some and lost others from a similar type. The topic's subject can.
func (s *schemas) judge(v *verdict, writer identity, ours ...identity) (err error) {
	isOurs := slices.ContainsFunc(ours, func(id identity) bool { return id.fits(writer) })
	if !isOurs && slices.ContainsFunc(ours, func(id identity) bool { return id.resembles(writer) }) {
		isOurs, err = s.isOnlyType(writer)
	}
	if !isOurs {
		v.otherType = otherType(ours[0], writer)
	}
	return err
}

// isOnlyType reports whether the subject that is named after the topic has the writer's name in all its versions.
func (s *schemas) isOnlyType(writer identity) (bool, error) {
	subject, _ := serde.TopicNameStrategy(s.topic, s.base.SerdeType, schemaregistry.SchemaInfo{}) // it never fails
	versions, err := s.base.Client.GetAllVersions(subject)
	if answer, answered := errors.AsType[*rest.Error](err); answered && answer.Status == http.StatusNotFound {
		return false, nil
	} else if err != nil {
		return false, requestFailure(err)
	}
	for _, number := range versions {
		version, err := s.base.Client.GetSchemaMetadata(subject, number)
		if err != nil {
			return false, requestFailure(err)
		}
		referenced, err := s.referencedBy(version.SchemaInfo)
		if err != nil {
			return false, err
		}
		var registered identity
		if version.SchemaType == "JSON" {
			registered = jsonIdentity(version.Schema)
		} else if parsed, _ := parseAvro(version.Schema, referenced); parsed != nil {
			registered = parsed.identity
		}
		if !registered.sharesName(writer) {
			return false, nil
		}
	}
	return len(versions) > 0, nil
}
