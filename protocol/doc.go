// Package protocol is Wardrik's wire vocabulary: IDs, definitions, events,
// cursors and errors. Each type's JSON is what the HTTP API sends and takes.
//
// Durations are seconds, and times are RFC 3339 in UTC. The doc and enum tags
// on fields become the descriptions in the OpenAPI document.
package protocol
