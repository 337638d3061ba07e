package main

const (
	echoModel = "test:echo"
	// echoPace makes the echo model stream word by word. The demo does not show it.
	echoPace = "\n/slow 60"

	instructions = "You are the first line of a shop's support. Answer in plain text, in one paragraph. " +
		"When asked for a refund, hand it to billing at once, with the order and the amount."
	billingInstructions = "You do a shop's billing. When asked for a refund, call the refund tool at once."
)

// script is the messages that the demo sends.
type script struct{ note, greeting, long, refund string }

func scriptFor(model string) script {
	if model != echoModel {
		return script{
			greeting: "Say hello in one sentence.",
			long:     "In about 150 words, how does a parcel get from the warehouse to my door?",
			refund:   "Please refund order A1: 40 dollars.",
		}
	}
	return script{
		note:     "That model needs no key: it repeats each message. For a real one, set its key and add MODEL=anthropic:claude-haiku-4-5.",
		greeting: "Hello from the other side of the cluster." + echoPace,
		long: "This answer is long enough to be cut off. The node that began it will not live to see its end, " +
			"but the message is on a quorum's disks, so another node can finish the job." + echoPace,
		refund: `/call subagents__billing {"content": "/call workers__refund {\"order\": \"A1\", \"dollars\": 40}"}`,
	}
}
