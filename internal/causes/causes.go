// Package causes names the reasons behind a kubelet's rejection.
//
// The rules of admission, the simulator's journal and the explain command all
// use these names, which appear in JSON output and so must not change.
package causes

// Cause is why a pod died. A kubelet's reason, such as OutOfcpu, has many causes.
type Cause string

// The kubelet counted more on the node than the pod's scheduler did.
const (
	Race           Cause = "Race"
	StaticPod      Cause = "StaticPod"
	DaemonSetPod   Cause = "DaemonSetPod"
	OtherScheduler Cause = "OtherScheduler"
	NodeName       Cause = "NodeName"
	Overhead       Cause = "Overhead"
	Resize         Cause = "Resize"
	ForgottenPort  Cause = "ForgottenPort"
	Miscount       Cause = "Miscount"
	KubeletBug     Cause = "KubeletBug"
)

// The kubelet rejected the pod for some other cause.
const (
	NodeShrank      Cause = "NodeShrank"
	DiskFull        Cause = "DiskFull"
	TooLarge        Cause = "TooLarge"
	Readmission     Cause = "Readmission"
	Pressure        Cause = "Pressure"
	Shutdown        Cause = "Shutdown"
	Sysctl          Cause = "Sysctl"
	OperatingSystem Cause = "OperatingSystem"
	Unsupported     Cause = "Unsupported"
	NodeChanged     Cause = "NodeChanged"
	HostPort        Cause = "HostPort"
	Device          Cause = "Device"
	Alignment       Cause = "Alignment"
	NoVictim        Cause = "NoVictim"
	VolumeLimit     Cause = "VolumeLimit"
	Unknown         Cause = "Unknown"
)

// The trouble only looks like a rejection.
const (
	OutOfMemoryKill   Cause = "OOMKilled"
	CrashLoop         Cause = "CrashLoop"
	Eviction          Cause = "Eviction"
	KubeletPreemption Cause = "KubeletPreemption"
	NodeShutdown      Cause = "NodeShutdown"
	APIRefusal        Cause = "APIRefusal"
	WebhookRefusal    Cause = "WebhookRefusal"
	Unschedulable     Cause = "Unschedulable"
)
