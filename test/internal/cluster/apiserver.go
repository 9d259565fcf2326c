//go:build linux

package cluster

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/preadmit/preadmit/test/internal/auditcheck"
)

const serviceRange, kubernetesService = "10.0.0.0/24", "10.0.0.1"

func (c *Cluster) startAPIServer() {
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", []net.IP{net.ParseIP(controlPlaneAddress), net.ParseIP(kubernetesService)}, nil)
	c.Must(err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	c.Must(err)

	address, etcd, port := "127.0.0.1", fmt.Sprint("127.0.0.1:", c.freePort()), c.freePort()
	var args []string
	if c.Kubernetes != "" {
		c.run("etcd", "--data-dir=/run/etcd", "--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd)
		address, args = controlPlaneAddress, []string{"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--kubelet-preferred-address-types=InternalIP"}
	} else {
		c.run("etcd", c.path("etcd"), etcd)
		// A fake runtime has no use for tokens. Without kubelets, nothing would lift the not-ready taint.
		disabled := "ServiceAccount"
		if c.Bare {
			disabled += ",TaintNodesByCondition"
		}
		args = []string{"--authorization-mode=RBAC", "--endpoint-reconciler-type=none", "--disable-admission-plugins=" + disabled}
	}
	args = append(args,
		"--etcd-servers=http://"+etcd, "--bind-address", address, "--advertise-address", address, fmt.Sprint("--secure-port=", port),
		"--tls-cert-file", c.Write("tls.crt", string(cert)), "--tls-private-key-file", c.Write("tls.key", string(key)),
		"--token-auth-file", c.Write("users.csv", c.makeUsers()), "--service-cluster-ip-range", serviceRange,
		"--service-account-issuer=preadmit", "--service-account-key-file", c.Write("signing.key", string(signingKey)),
		"--service-account-signing-key-file", c.path("signing.key"))
	if !c.Bare {
		args = append(args, "--audit-policy-file", c.Write("audit-policy.yaml", c.auditPolicy()+auditcheck.Rules), "--audit-log-path", c.AuditLog())
	}
	if c.PodGroups {
		args = append(args, "--runtime-config=scheduling.k8s.io/v1beta1=true")
	}
	c.APIServer = c.run("kube-apiserver", c.withFeatures(args...)...)

	c.admin = &rest.Config{
		Host: fmt.Sprintf("https://%s:%d", address, port), BearerToken: c.tokens["admin"], TLSClientConfig: rest.TLSClientConfig{CAData: cert}, QPS: -1,
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
	}
	c.Client, err = kubernetes.NewForConfig(c.admin)
	c.Must(err)
	c.WaitForAPIServer()
	c.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: kubelets},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node"}, subjects: [{kind: User, name: kubelet}]}`)
}

// makeUsers returns a file of tokens. Kubelets on a fake runtime share one user.
func (c *Cluster) makeUsers() string {
	groups := map[string]string{"admin": "system:masters", "system:kube-scheduler": "", "kubelet": "system:nodes"}
	for _, name := range MachineNames() {
		groups["system:node:"+name] = "system:nodes"
	}
	var users strings.Builder
	for user, group := range groups {
		c.tokens[user] = rand.Text()
		fmt.Fprintf(&users, "%s,%s,%[2]s,%s\n", c.tokens[user], user, group)
	}
	return users.String()
}

// WaitForAPIServer waits until it is ready.
func (c *Cluster) WaitForAPIServer() {
	c.WaitFor("the API server", func() bool {
		var status int
		c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(c.Context()).StatusCode(&status)
		return status == http.StatusOK
	})
}

// auditPolicy is the one that the docs give.
func (c *Cluster) auditPolicy() string {
	for _, example := range DocExamples(c) {
		if strings.HasPrefix(example.YAML, "apiVersion: audit.k8s.io/") {
			return example.YAML
		}
	}
	c.Fatal("the docs have no audit policy")
	return ""
}
