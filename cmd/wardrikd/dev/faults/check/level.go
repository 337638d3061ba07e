package check

import "slices"

// Level compares the third quarter of a series with the fourth, by their medians, which pass over
// the sawtooth of collections and compactions. The series has levelled off if the later is
// within a tenth of the earlier, plus slack. It needs at least four samples.
func Level(samples []float64, slack float64) (earlier, later float64, level bool) {
	half, threeQuarters := len(samples)/2, len(samples)*3/4
	earlier, later = median(samples[half:threeQuarters]), median(samples[threeQuarters:])
	return earlier, later, later <= 1.1*earlier+slack
}

func median(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
