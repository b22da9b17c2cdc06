package web

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"net/http"
	"strings"
	"sync"
)

var (
	//go:embed assets/page.html
	skeleton string
	//go:embed assets/page.css
	style string
	//go:embed assets/elements.js
	elementsScript string
	//go:embed assets/trends.js
	trendsScript string
	//go:embed assets/verdict.js
	verdictScript string
	//go:embed assets/graph.js
	graphScript string
	//go:embed assets/sections.js
	sectionsScript string
	//go:embed assets/lookup.js
	lookupScript string
	//go:embed assets/poll.js
	pollScript string
)

// page inlines the assets, so that no URL depends on the mount point, and allows them by their hashes.
var page = sync.OnceValues(func() (html []byte, policy string) {
	script := elementsScript + trendsScript + verdictScript + graphScript + sectionsScript + lookupScript + pollScript
	inline := strings.NewReplacer(
		"<!-- style -->", "<style>"+style+"</style>",
		"<!-- script -->", `<script type="module">`+script+"</script>")
	return []byte(inline.Replace(skeleton)), denyAll + "; connect-src 'self'; img-src data:" +
		"; style-src " + hashSource(style) + "; script-src " + hashSource(script) + "; require-trusted-types-for 'script'"
})

func hashSource(text string) string {
	// A browser hashes what it has parsed, which has no CRLF even if the checkout does.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func servePage(w http.ResponseWriter) {
	html, policy := page()
	w.Header().Set("Content-Security-Policy", policy)
	respond(w, http.StatusOK, "text/html", html)
}
