// Package flow turns a few typed lines into a pipeline of several stages.
//
//	app := flow.NewApp("shop")
//	orders, customers := flow.FromTable(app, ordersTable), flow.FromTable(app, customersTable)
//	sales := flow.JoinForeign("sales", orders, customers, customerOf, toSale, codec.JSON[Sale]())
//	totals := flow.Regroup("totals", sales, regionOf, add, subtract, codec.Int64())
//	processor, err := flow.NewProcessor(brokers, app)
//
// A step that keeps state is a stage. It is given a name, from which its topics take theirs.
// Other steps run in the handler of the source or stage before them. A step that makes
// values of a new type is given their codec.
//
// The functions that steps are given run on many goroutines, and may run twice for a message.
// They must not change the values that they are given, which other steps may see too.
//
// The manual is docs/pipelines.md.
package flow
