package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lease-handoff.io/shim/internal/apitest"
)

func TestLeaderThatRulesOutAHandoff(t *testing.T) {
	type change struct{ field, value string }
	each(t, map[string]change{
		"after exit":         {"release", "after-exit"},
		"never":              {"release", "never"},
		"a newer release":    {"release", "before-stop-2"},
		"a ConfigMap":        {"kind", "ConfigMap"},
		"a newer write":      {"clear", "delete"},
		"no holder":          {"holder", ""},
		"no namespace":       {"namespace", ""},
		"a name that climbs": {"name", ".."},
	}, func(t *testing.T, c change) {
		api := apitest.New(t, "a", "b")
		if c.field == "release" {
			api.Leader[c.field] = c.value
		} else {
			api.Leader["locks"].([]apitest.Object)[1][c.field] = c.value
		}
		connected(t, api).preStop(longGrace)
		equal(t, api.Trace(), "leader 200")
	})
}

func TestNewFieldsInTheLeaderAreIgnored(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	api.Leader["since"] = apitest.Object{"a": 1}
	api.Leader["locks"].([]apitest.Object)[0]["since"] = 1
	connected(t, api).preStop(longGrace)
	expectHolder(t, api, "", "web")
}

func TestOwnHookRunsWhateverTheLeadersAnswer(t *testing.T) {
	each(t, map[string]*apitest.Answer{
		"uninstalled":   {Code: 404, Body: "404 page not found"},
		"no right":      apitest.Refusal(403, "forbidden"),
		"expired token": apitest.Refusal(401, "Unauthorized"),
		"no JSON":       {Code: 200, Body: "<html>"},
		"a redirect":    {Code: 307, Location: "/elsewhere"},
	}, func(t *testing.T, answer *apitest.Answer) {
		api := apitest.New(t, "web")
		api.Before = always(apitest.ReadLeader, answer)
		equal(t, connected(t, api).preStop(longGrace, "--", "echo", "ran").stdout, "ran\n")
		equal(t, len(api.Calls()), 1)
	})
}

func TestOwnHookRunsInABrokenContainer(t *testing.T) {
	each(t, map[string]func(*container) (cause string){
		"no UID": func(c *container) string {
			c.env = append(c.env, "LEASE_HANDOFF_POD_UID=")
			return "LEASE_HANDOFF_POD_UID"
		},
		"no server": func(c *container) string {
			c.env = append(c.env, "KUBERNETES_SERVICE_HOST=")
			return "KUBERNETES_SERVICE_HOST"
		},
		"no token": func(c *container) string {
			must(c.t, os.Remove(filepath.Join(c.dir, "account/token")))
			return "account/token"
		},
		"an empty CA": func(c *container) string {
			c.write("account/ca.crt", "")
			return "ca.crt holds no certificate"
		},
		"a name that the certificate lacks": func(c *container) string {
			c.env = append(c.env, "KUBERNETES_SERVICE_HOST=localhost")
			return "failed to verify certificate"
		},
	}, func(t *testing.T, spoil func(*container) string) {
		api := apitest.New(t, "web")
		c := connected(t, api)
		cause := spoil(c)
		got := c.preStop(longGrace, "--", "echo", "ran")
		equal(t, got.stdout, "ran\n")
		contains(t, got.stderr, cause)
		equal(t, api.Trace(), "")
	})
}

func TestOwnHookRunsDespiteBadFlags(t *testing.T) {
	type bad struct{ flags, cause string }
	each(t, map[string]bad{
		"no grace period":      {"", "--grace is missing"},
		"a unit":               {"--grace=30s", `--grace wants whole seconds, not "30s"`},
		"a wait with a unit":   {longGrace + " --wait=90s", `--wait wants whole seconds, not "90s"`},
		"no count":             {longGrace + " --wait=90 --followers=-1", `--followers wants a number of containers, not "-1"`},
		"followers of no lead": {longGrace + " --followers=1", "--followers needs --wait"},
		"two roles":            {longGrace + " --wait=90 --follow=90", "--wait and --follow rule each other out"},
		"a newer flag":         {longGrace + " --only=web", `unknown argument "--only=web"`},
	}, func(t *testing.T, b bad) {
		api := apitest.New(t, "web")
		got := connected(t, api).preStop(strings.Fields(b.flags + " -- echo ran")...)
		equal(t, got.stdout, "ran\n")
		contains(t, got.stderr, b.cause)
		equal(t, api.Trace(), "")
	})
}

func TestUnusualButValidContainer(t *testing.T) {
	t.Parallel()
	api := apitest.New(t, "web")
	c := connected(t, api)
	c.write("account/token", apitest.Token+"\r\n")
	c.env = append(c.env, "KUBERNETES_SERVICE_HOST=[127.0.0.1]", "PATH=", "TZ=Asia/Tokyo", "GODEBUG=http2client=0")
	c.preStop("--grace=9223372036854775807")
	expectHolder(t, api, "", "web")
}

func TestUnknownCommandPrintsTheUsage(t *testing.T) {
	t.Parallel()
	equal(t, bare(t).run("prestop"), result{status: 2, stderr: usage})
}
