package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"net/http"
	"strings"
	"sync"
)

//go:embed assets
var assets embed.FS

// concatenate returns the text of assets, in the given order.
func concatenate(names ...string) (text string) {
	for _, name := range names {
		data, _ := assets.ReadFile("assets/" + name) // they are compiled in
		text += string(data)
	}
	return text
}

// page inlines the assets, so that no URL depends on the mount point, and allows them by their hashes.
var page = sync.OnceValues(func() (html []byte, policy string) {
	skeleton, style := concatenate("page.html"), concatenate("page.css")
	script := concatenate("elements.js", "patch.js", "tones.js", "graph.js", "stages.js", "sections.js", "lookup.js", "poll.js")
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
