package cli

import "github.com/wardrikd/wardrik/runtime/diagnosis"

func showDiagnosis(term console, d diagnosis.Report) {
	term.say("")
	if len(d.Problems) == 0 {
		term.say("All is well.")
	}
	for _, problem := range d.Problems {
		term.say("Problem: %s", problem)
	}
	for _, note := range d.Notes {
		term.say("Note: %s", note)
	}
}

func diagnoseOutage(views []nodeView) diagnosis.Report {
	d := diagnosis.New()
	for _, view := range views {
		switch {
		case view.Readiness == nil:
			d.Problemf("%s does not answer: %s.", view.URL, view.Error)
		case view.Ready:
			d.Problemf("%s is ready now, but could not describe the cluster. Try again.", view.Name)
		default:
			d.Problemf("%s is not ready: %s.", view.Name, view.Reason)
		}
	}
	d.Notef("A cluster serves while more than half of its voters are in touch. Start those that are down, or mend the network between them.")
	// What a node has applied is no guide: an acknowledged write can be in its log and not applied yet.
	d.Notef("Only if most of them are lost for good, stop the survivors, and compare their logs with `wardrikd recover --dry-run`.")
	return d
}
