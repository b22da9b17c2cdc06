//go:build unix

package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// The chart has no background, so its colours are mid-tones that show on white and on black.
const (
	chartWidth, chartHeight = 720.0, 300.0
	plotLeft, plotRight     = 36.0, 712.0
	plotTop, plotBottom     = 56.0, 276.0
	inkColour, barColour    = "#768390", "#2f81f7"
)

// writeChart draws goka's ratios as an SVG.
func writeChart(file string, all []ratio) error {
	ours := slices.DeleteFunc(slices.Clone(all), func(r ratio) bool { return r.contender != "goka" })
	if len(ours) == 0 {
		return errors.New("-chart needs a Nexmark query that both goka and Flink have run")
	}
	return os.WriteFile(file, []byte(chart(ours)), 0o644)
}

func chart(ratios []ratio) string {
	top := 2.0
	for _, r := range ratios {
		top = max(top, r.highest)
	}
	y := func(value float64) float64 { return plotBottom - (plotBottom-plotTop)*value/top }
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	title := fmt.Sprintf("Nexmark: goka's rate as a multiple of Flink's. The geometric mean is %.2f.", geometricMean(ratios))
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" viewBox="0 0 %[1]g %[2]g" role="img" font-family="sans-serif" font-size="13" text-anchor="middle" fill="%s">`,
		chartWidth, chartHeight, inkColour)
	draw(`<title>%s</title>`, title)
	draw(`<text x="%g" y="15" text-anchor="start" font-weight="bold">%s</text>`, plotLeft, title)
	draw(`<text x="%g" y="31" text-anchor="start" font-size="12">Bars are medians, and whiskers reach from the lowest run to the highest.</text>`, plotLeft)
	for level, dashes := range []string{"none", "none", "5 4"} {
		at := y(float64(level))
		draw(`<path d="M%g %.1fH%g" stroke="%s" stroke-dasharray="%s"/>`, plotLeft, at, plotRight, inkColour, dashes)
		draw(`<text x="%g" y="%.1f" text-anchor="end">%d×</text>`, plotLeft-6, at+4, level)
	}
	pitch := (plotRight - plotLeft) / float64(len(ratios))
	width := min(0.6*pitch, 48)
	for i, r := range ratios {
		x := plotLeft + pitch*(float64(i)+0.5)
		draw(`<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" fill-opacity="0.55"/>`, x-width/2, y(r.median), width, plotBottom-y(r.median), barColour)
		draw(`<path d="M%.1f %.1fh10m-5 0V%.1fm-5 0h10" fill="none" stroke="%s" stroke-width="1.5"/>`, x-5, y(r.lowest), y(r.highest), barColour)
		draw(`<text x="%.1f" y="%.1f">%.2f</text>`, x, clearOfLines(y(r.highest)-5, y(1), y(2)), r.median)
		draw(`<text x="%.1f" y="%g">%s</text>`, x, plotBottom+17, html.EscapeString(r.query))
	}
	draw(`</svg>`)
	return svg.String()
}

// clearOfLines moves a label's baseline up if a line would strike it through. The lines are given from the bottom up.
func clearOfLines(baseline float64, lines ...float64) float64 {
	const labelHeight, gap = 12, 3
	for _, line := range lines {
		if baseline > line-gap && baseline < line+labelHeight {
			baseline = line - gap
		}
	}
	return baseline
}
