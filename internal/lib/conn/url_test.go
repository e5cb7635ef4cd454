package conn

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseURLReadsEveryPart(t *testing.T) {
	option, err := ParseURL("rediss://app:p%40ss%2F@one.invalid:7000/3?addr=two.invalid:7001&master_set=main&sentinel_username=watch&sentinel_password=other")
	require.NoError(t, err)
	assert.Equal(t, []string{"one.invalid:7000", "two.invalid:7001"}, option.InitAddress)
	assert.Equal(t, "app", option.Username)
	assert.Equal(t, "p@ss/", option.Password)
	assert.Equal(t, 3, option.SelectDB)
	assert.NotNil(t, option.TLSConfig)
	assert.Equal(t, "main", option.Sentinel.MasterSet)
	assert.Equal(t, "watch", option.Sentinel.Username)
	assert.Equal(t, "other", option.Sentinel.Password)
}

func TestParseURLTakesTextAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{
		"redis://cache.invalid:6379?master_set=main",
		"redis://cache.invalid?master_set=main",
		"redis://cache.invalid:6379/?master_set=main",
		" redis://cache.invalid:6379/0?master_set=main\r\n",
		"\ufeffredis://cache.invalid:6379?master_set=main",
		"REDIS://cache.invalid:6379?Master_Set=main",
	} {
		t.Run(text, func(t *testing.T) {
			option, err := ParseURL(text)
			require.NoError(t, err)
			assert.Equal(t, []string{"cache.invalid:6379"}, option.InitAddress)
			assert.Equal(t, "main", option.Sentinel.MasterSet)
		})
	}
}

func TestParseURLRefusesWithoutQuoting(t *testing.T) {
	for _, text := range []string{
		"", "cache.invalid:6379", "cache.invalid", "hunter2@cache.invalid", "http://:hunter2@cache.invalid",
		"redis://:hunter2@cache.invalid:port", "redis://:hunter2@cache.invalid/db", "redis://:hunter2@cache.invalid/1/2",
		"redis://:hunter2@cache.invalid?timeout=1s", "redis://:hunter2@cache.invalid?dial_timeout=soon",
		"redis://:hunter2@cache.invalid:99999", "redis://:hunter2@cache.invalid/-1",
		"redis://:12/hunter2@cache.invalid", "redis://:12?hunter2@cache.invalid", "redis://:12#hunter2@cache.invalid",
		"redis://:hunter2%zz@cache.invalid", "redis://:hunter2", "redis://cache.invalid?skip_verify=hunter2&db=hunter2",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := ParseURL(text)
			require.Error(t, err)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestJoinAddress(t *testing.T) {
	assert.Equal(t, "b.invalid:2", joinAddress("b.invalid", "2", "a.invalid:1"))
	assert.Equal(t, "a.invalid:2", joinAddress("", "2", "a.invalid:1"))
	assert.Equal(t, "a.invalid:2", joinAddress("?", "2", "a.invalid:1"))
	assert.Equal(t, "[2001:db8::1]:2", joinAddress("2001:db8::1", "2", "a.invalid:1"))
	assert.Equal(t, "[2001:db8::1]:2", joinAddress("", "2", "[2001:db8::1]:1"))
}
