package outbox_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fencecache/fencecache/outbox"
)

func usersTrigger(templates ...string) outbox.Trigger {
	return outbox.Trigger{Table: "users", Namespace: "shop", TagTemplates: templates}
}

// Installed triggers are replaced and dropped by these names.
func TestNamesOfTriggersWithTagsAreStable(t *testing.T) {
	for _, c := range []struct {
		digest  string
		trigger outbox.Trigger
	}{
		{"1f5282446dcd8c2d", usersTrigger("user:{id}")},
		{"4d5fcc9d84b11d73", usersTrigger("{ ID }")},
		{"b24a4b12562fad80", usersTrigger(`{"a}b"}`)},
		{"4642898b35312673", usersTrigger("user:{{tenant}}:{id}")},
		{"4642898b35312673", outbox.Trigger{
			Table: "users", Namespace: "shop", Tags: []outbox.TagColumn{{Prefix: "user:{tenant}:", Column: "id"}},
		}},
		{"e185185c7ef7e001", outbox.Trigger{
			Table: "users", Namespace: "shop", Region: "user", Key: []string{"id"},
			Tags: []outbox.TagColumn{{Prefix: "a:", Column: "tenant"}}, TagTemplates: []string{"b:{id}"},
		}},
		{"198269126626c967", usersTrigger("user:{tenant}:{id}")},
		{"0ce9fc029c4f7f11", usersTrigger("user:{tenant}", ":{id}")},
		{"c9ed44b1e58bf9c5", usersTrigger("user:{id}:posts")},
	} {
		drop, err := c.trigger.DropSQL()
		require.NoError(t, err)
		require.Contains(t, drop, `"fencecache_`+c.digest+`"`, "%+v", c.trigger)
	}
}

func TestMalformedTagTemplatesAreRefused(t *testing.T) {
	for template, want := range map[string]string{
		"":                  "a tag is empty",
		"user":              "needs a column",
		"user:{{id}}":       "needs a column",
		"user:{}":           "empty braces",
		"user:{id":          "unmatched {",
		"user:{tenant:{id}": "unmatched {",
		`user:{"id}`:        "unmatched {",
		"user:{{id}":        "unmatched }",
		"user:{id}}":        "unmatched }",
		"user:{ }":          "not a name in SQL",
		"user:{tenant,id}":  "not a name in SQL",
		"{tenant}\xff{id}":  "UTF-8",
		"{id}\x00":          "no NUL",
	} {
		trigger := usersTrigger("fine:{id}", template)
		for _, generate := range []func() (string, error){trigger.SQL, trigger.DropSQL} {
			_, err := generate()
			require.ErrorContains(t, err, "Trigger.TagTemplates", template)
			require.ErrorContains(t, err, want, template)
		}
	}
}
