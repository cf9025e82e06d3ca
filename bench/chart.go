package main

import (
	"fmt"
	"html"
	"math"
	"strconv"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth          = 820
	margin              = 20
	peerRight           = 345
	axisLeft, axisRight = 365, 790
	barsTop             = 62
	rowHeight, rowGap   = 20, 9
)

// chartStyle gives the picture a background of its own, so it is legible even on a page whose theme is not the system's.
const chartStyle = `<style>
text{font:13px system-ui,sans-serif;fill:#1f2328;stroke:#fff;stroke-width:4;paint-order:stroke} .title{font-size:15px;font-weight:600} .faint{fill:#59636e}
.page{fill:#fff} .grid{stroke:#d1d9e0} .even{stroke:#1f2328;stroke-width:1.5} .win{fill:#0969da} .loss{fill:#bc4c00}
@media (prefers-color-scheme:dark){
text{fill:#f0f6fc;stroke:#0d1117} .faint{fill:#9198a1} .page{fill:#0d1117} .grid{stroke:#3d444d} .even{stroke:#f0f6fc} .win{fill:#4493f8} .loss{fill:#f0883e}
}
</style>
`

// logAxis holds the speed-ups at the ends of the axis.
type logAxis struct{ least, most float64 }

// axisFor returns an axis with room for each bar's label.
func axisFor(all []comparison) logAxis {
	a := logAxis{0.5, 2}
	for _, c := range all {
		a.least, a.most = min(a.least, c.speedUp()/1.1), max(a.most, c.speedUp()*1.5)
	}
	return a
}

func (a logAxis) x(speedUp float64) float64 {
	return axisLeft + (axisRight-axisLeft)*math.Log(speedUp/a.least)/math.Log(a.most/a.least)
}

// ticks returns those of 1, 2 and 5 times a power of ten that are on the axis.
func (a logAxis) ticks() (ticks []float64) {
	for power := int(math.Floor(math.Log10(a.least))); math.Pow10(power) <= a.most; power++ {
		for _, digit := range []float64{1, 2, 5} {
			if tick := digit * math.Pow10(power); tick >= a.least && tick <= a.most {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}

// chart returns an SVG picture with a bar from 1× to each speed-up.
func chart(all []comparison) string {
	axis := axisFor(all)
	var bars, grid strings.Builder
	y := barsTop
	for i, c := range all {
		if i == 0 || c.Work != all[i-1].Work {
			y += rowGap
			writeText(&bars, margin, y, "", c.Work)
		}
		peer, _, _ := strings.Cut(c.Peer, ",")
		writeText(&bars, peerRight, y, ` class="faint" text-anchor="end"`, peer)
		left, right, class := axis.x(1), axis.x(c.speedUp()), "win"
		if c.speedUp() < 1 {
			left, right, class = right, left, "loss"
		}
		fmt.Fprintf(&bars, `<rect class="%s" x="%.1f" y="%d" width="%.1f" height="14"/>`+"\n", class, left, y, right-left)
		writeText(&bars, right+6, y, "", times(c.speedUp()))
		y += rowHeight
	}
	for _, tick := range axis.ticks() {
		writeLine(&grid, "grid", axis.x(tick), y)
		writeText(&grid, axis.x(tick), y+8, ` class="faint" text-anchor="middle"`, fmt.Sprintf("%g×", tick))
	}
	writeLine(&bars, "even", axis.x(1), y)

	const title = "Millrace's speed-up over each peer"
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+"\n", chartWidth, y+38)
	fmt.Fprintf(&svg, "<title>%s</title>\n%s"+`<rect class="page" width="100%%" height="100%%" rx="6"/>`+"\n", title, chartStyle)
	writeText(&svg, margin, 16, ` class="title"`, title)
	writeText(&svg, margin, 36, ` class="faint"`, "The peer's time divided by Millrace's, on two threads. The axis is logarithmic, and left of 1× Millrace is slower.")
	return svg.String() + grid.String() + bars.String() + "</svg>\n"
}

// times rounds a speed-up to about two digits, but never a loss to 1.
func times(speedUp float64) string {
	switch {
	case speedUp < 1:
		return strconv.FormatFloat(min(speedUp, 0.99), 'f', 2, 64) + "×"
	case speedUp < 9.95:
		return strconv.FormatFloat(speedUp, 'f', 1, 64) + "×"
	}
	return strconv.FormatFloat(speedUp, 'f', 0, 64) + "×"
}

func writeText(svg *strings.Builder, x float64, top int, attributes, text string) {
	fmt.Fprintf(svg, `<text x="%.1f" y="%d"%s>%s</text>`+"\n", x, top+12, attributes, html.EscapeString(text))
}

func writeLine(svg *strings.Builder, class string, x float64, bottom int) {
	fmt.Fprintf(svg, `<line class="%s" x1="%.1f" x2="%.1f" y1="%d" y2="%d"/>`+"\n", class, x, x, barsTop, bottom+2)
}
