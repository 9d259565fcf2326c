package gate

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func execute(ctx context.Context, args ...string) error {
	command := (&settings{}).newCommand()
	command.SetArgs(args)
	return command.ExecuteContext(ctx)
}

// kubeconfigOf starts an API server on loopback.
func kubeconfigOf(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	const format = "{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}"
	return writeFile(t, fmt.Sprintf(format, server.URL))
}

func TestBadSettingsAreRefusedBeforeAnythingStarts(t *testing.T) {
	kubeconfig := kubeconfigOf(t, func(_ http.ResponseWriter, r *http.Request) { t.Error("it asked for ", r.URL) })
	missing := filepath.Join(t.TempDir(), "missing")
	for want, args := range map[string][]string{
		"--client-name needs --client-ca-file": {"--client-name", "api"},
		"file.yaml:1: maxHold":                 {"--config", writeFile(t, "maxHold: soon")},
		"a second document":                    {"--config", writeFile(t, "{}\n---\nmode: Audit")},
		"the file is empty":                    {"--config", writeFile(t, "")},
		"missing: no such file":                {"--config", missing},
		"missing port":                         {"--address", "127.0.0.1"},
		"tls.crt":                              {"--cert-dir", missing},
	} {
		err := execute(t.Context(), append([]string{"--local", "--kubeconfig", kubeconfig}, args...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", args, err, want)
		}
	}
}

func TestAGateNamesItselfToTheAPIServerAndStopsCleanly(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	kubeconfig := kubeconfigOf(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.UserAgent(), "/first") {
			t.Errorf("its user agent is %q", r.UserAgent())
		}
		stop()
		http.NotFound(w, r)
	})
	must(t, execute(ctx, "--local", "--identity", "first", "--kubeconfig", kubeconfig))
}

func TestACleanUpThatCannotListSaysSo(t *testing.T) {
	kubeconfig := kubeconfigOf(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "not for you", http.StatusForbidden) })
	if err := execute(t.Context(), "--clean-up", "--kubeconfig", kubeconfig); err == nil || !strings.Contains(err.Error(), "not for you") {
		t.Errorf("got %v", err)
	}
}
