package rows

// The rows that span agents, or outlive them.
const (
	// Templates starts the heads of templates, by ID.
	Templates        = "Yt"
	templateVersions = "Yv"
	templateRuns     = "Yc"
	templateUsers    = "Yn"
	usage            = "Yu"
	budgetPeriods    = "Yb"
	settingsHistory  = "Ys"
)
