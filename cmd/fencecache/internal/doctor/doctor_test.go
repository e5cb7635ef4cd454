package doctor

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache"
	"github.com/fencecache/fencecache/testdata"
)

func TestGrantsAreThoseOfTheShippedAccount(t *testing.T) {
	tried := []string{"+hello", "+auth", "+select", "+client|setname"} // by connecting
	for _, g := range grants {
		tried = append(tried, "+"+g.name)
	}
	assert.ElementsMatch(t, regexp.MustCompile(`\+\S+`).FindAllString(testdata.ACL, -1), tried)
}

func TestEveryCommandOfAScriptIsGranted(t *testing.T) {
	call := regexp.MustCompile(`redis\.p?call\(\s*['"]?(\w*)`)
	for _, script := range fencecache.Scripts() {
		calls := call.FindAllStringSubmatch(script.Source, -1)
		require.NotEmpty(t, calls, script.Name)
		for _, match := range calls {
			assert.Contains(t, strings.Fields(testdata.ACL), "+"+strings.ToLower(match[1]), script.Name)
		}
	}
}

func TestVersions(t *testing.T) {
	for version, want := range map[string]Status{"6.2.14": Warn, "7.0.0": OK, "10.1.0": OK, "": Warn} {
		assert.Equal(t, want, judgeVersion("redis", version).Status, version)
	}
}

func TestRoundTripAgainstTheFence(t *testing.T) {
	assert.Equal(t, OK, judgeRoundTrip(2*time.Millisecond).Status)
	assert.Contains(t, judgeRoundTrip(3*time.Millisecond).Detail, "some wait for a renewal")
	assert.Contains(t, judgeRoundTrip(5*time.Millisecond).Detail, "none is served from memory")
}
