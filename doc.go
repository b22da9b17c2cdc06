// Package goka is stateful stream processing on Kafka.
//
// A [Graph] binds input topics to typed handlers, and gives each key a value in
// a [Table]. A [Processor] runs the graph as a member of a consumer group. It
// keeps the table on local disk, backed by a changelog topic. A [View] reads a
// table from any service, and an [Emitter] writes to topics from outside a processor.
//
// An input's offset is committed only once every SetValue and Emit of that
// message is acknowledged. So outputs are at least once, and a redelivered
// message never changes the table twice. [WithExactlyOnce] covers the outputs too,
// and is the default for a graph that would go wrong without it.
//
// # Where the methods are
//
// A handler is given a [Context]. It reads and writes its key's state with Value
// and SetValue, sends messages with Emit, and sets timers with SetTimer. To list
// all its methods, run:
//
//	go doc goka.Context
//
// The comments of [Graph], [Input], [View] and [Emitter] list their methods too.
//
// An application imports this package and codec. Most types here are aliases,
// whose methods are documented in full with the real type:
//
//	go doc -all goka/context   Context, Event, Message
//	go doc -all goka/graph     Graph, Input, Stream, Table, error policies
//	go doc -all goka/table     View, Reader
//	go doc -all goka/emitter   Emitter
//
// Package flow builds pipelines of several stages, gokatest runs graphs in memory,
// window has windowed aggregates and joins, and metrics and web report on a running service.
// Package demo runs a program on a broker of its own, to try things without Kafka.
//
// # Compatibility
//
// Later releases keep all that is exported, but may add fields to structs, so
// name the fields in a literal. Of the interfaces, only codec.Codec,
// storage.Store and those of codec/registry are for applications to implement.
// The wording of errors and logs may change.
package goka
