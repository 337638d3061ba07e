package routes

// The pieces that several operations' examples share.
const (
	exampleCursor = "AQEAAAAAAAAEkgI"
	exampleRun    = "4bf92f3577b34da6a3ce929d0e0e4736"
	exampleTime   = `"2026-03-02T09:30:00Z"`
	atCursor      = `"cursor": "` + exampleCursor + `"`

	exampleDefinition = `{"model": "anthropic:claude-haiku-4-5", "display_name": "Triage",
		"description": "Sorts incidents.",
		"instructions": "You watch the incident queue.", "tools": ["workers/*"],
		"policy": {"allow": ["workers/refund(amount <= 100)"], "ask": ["workers/refund"], "budget": {"usd": 5,
		"per": "day"}, "approval_timeout": 86400},
		"timeout": 600, "idle_timeout": 900, "max_iterations": 25, "retries": {"attempts": 6, "max_wait": 60,
		"on_exhausted": "ask"},
		"model_options": {"temperature": 0.2, "max_tokens": 4096}, "compaction": {"at": 0.6, "keep": 0.25}}`

	summaryFields = `"id": "acme/triage", "status": "idle", "pending": 0, "node": "b", "next_run": null,
		"spent_today": {"tokens": 1840, "usd": 0.0031}`
	exampleSummary  = `{"agent": {` + summaryFields + `}}`
	exampleSnapshot = `{` + summaryFields + `, "agent": {"id": "acme/triage"},
		"activity": {"doing": [], "since": null, "pending": 0}, "interrupts": [], ` + atCursor + `}`

	exampleInterrupt = `{"id": "call_7Hq2", "reason": "tool_approval", "message": "Run workers/refund?",
		"tool_call_id": "call_7Hq2", "name": "workers/refund", "arguments": {"order": "A1", "amount": 250}}`
	exampleApproved = `{"decisions": [{"id": "call_7Hq2", "decision": "approved"}]}`

	exampleEvent = `{"specversion":"1.0","id":"b7ad6b7169203331","time":` + exampleTime +
		`,"type":"wardrik.run.completed",` +
		`"source":"wardrik://5f2c9e1a/agents/acme%2Ftriage","subject":"runs/` + exampleRun +
		`","datacontenttype":"application/json",` +
		`"agent":"acme/triage","sequence":"000000000042","traceparent":"00-` + exampleRun + `-b7ad6b7169203331-01",` +
		`"data":{"run":{"id":"` + exampleRun + `","message_ids":["msg_Xq3f"]},` +
		`"messages":[{"id":"msg_9bTe","role":"assistant","parts":[{"type":"text","content":"Nothing is on fire."}]}]}}`
	exampleEvents = `{"events": [` + exampleEvent + `], "next": "` + exampleCursor + `"}`

	exampleTrigger = `{"name": "daily", "prompt": "Sum up yesterday.", "every": "0 9 * * 1-5",
		"timezone": "Europe/Lisbon"}`

	exampleToken = `{"id": "3f9a61c0d4e2", "name": "shop", "principal": {"id": "acme/@maria"}, "roles": ["worker"],
		"resources": ["acme/agent/*"], "created_at": ` + exampleTime + `, "expires": "2026-04-01T09:30:00Z"}`

	exampleSettings = `{"defaults": {"model": "local:qwen3"},
		"endpoints": {"local": {"api": "openai", "base_url": "http://127.0.0.1:11434/v1", "key": "${LOCAL_KEY}"}},
		"prices": {"local:qwen3": {"input": 0, "output": 0, "window": 32768}},
		"policies": {"careful": {"ask": ["*"]}}, "imposed": [{"policy": "careful", "resources": ["acme/*"]}],
		"servers": {"docs": {"url": "https://mcp.example.com/mcp",
		"headers": {"Authorization": "Bearer ${DOCS_KEY}"}, "trusted": true}},
		"retention_days": 30}`
)
