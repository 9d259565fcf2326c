package scrub

import (
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/preadmit/preadmit/internal/marks"
	"github.com/preadmit/preadmit/simulator/trace"
)

// podSpec leaves out preadmit's scheduling gate: a replay decides again whether to set it.
func podSpec(s *v1.PodSpec) v1.PodSpec {
	kept := v1.PodSpec{
		InitContainers:                containers(s.InitContainers),
		Containers:                    containers(s.Containers),
		Resources:                     s.Resources,
		Overhead:                      s.Overhead,
		NodeName:                      s.NodeName,
		NodeSelector:                  s.NodeSelector,
		Affinity:                      s.Affinity,
		Tolerations:                   s.Tolerations,
		TopologySpreadConstraints:     s.TopologySpreadConstraints,
		SchedulerName:                 s.SchedulerName,
		SchedulingGates:               marks.WithoutParking(s.SchedulingGates),
		RuntimeClassName:              s.RuntimeClassName,
		ResourceClaims:                s.ResourceClaims,
		Priority:                      s.Priority,
		PriorityClassName:             s.PriorityClassName,
		PreemptionPolicy:              s.PreemptionPolicy,
		RestartPolicy:                 s.RestartPolicy,
		TerminationGracePeriodSeconds: s.TerminationGracePeriodSeconds,
		OS:                            s.OS,
		HostNetwork:                   s.HostNetwork,
		HostIPC:                       s.HostIPC,
		HostUsers:                     s.HostUsers,
		SchedulingGroup:               s.SchedulingGroup,
	}
	if c := s.SecurityContext; c != nil {
		kept.SecurityContext = &v1.PodSecurityContext{
			Sysctls:                  c.Sysctls,
			AppArmorProfile:          c.AppArmorProfile,
			SupplementalGroupsPolicy: c.SupplementalGroupsPolicy,
		}
	}
	for _, volume := range s.Volumes {
		if volume.PersistentVolumeClaim != nil {
			kept.Volumes = append(kept.Volumes, volume)
		}
	}
	return kept
}

func containers(all []v1.Container) (kept []v1.Container) {
	for _, c := range all {
		k := v1.Container{
			Name:               c.Name,
			Image:              c.Image,
			Resources:          c.Resources,
			RestartPolicy:      c.RestartPolicy,
			RestartPolicyRules: c.RestartPolicyRules,
		}
		k.StartupProbe = probeDelay(c.StartupProbe)
		k.ReadinessProbe = probeDelay(c.ReadinessProbe)
		k.Lifecycle = preStop(&c)
		for _, port := range c.Ports {
			k.Ports = append(k.Ports, v1.ContainerPort{
				ContainerPort: port.ContainerPort,
				HostPort:      port.HostPort,
				HostIP:        port.HostIP,
				Protocol:      port.Protocol,
			})
		}
		if c.SecurityContext != nil && c.SecurityContext.AppArmorProfile != nil {
			k.SecurityContext = &v1.SecurityContext{AppArmorProfile: c.SecurityContext.AppArmorProfile}
		}
		kept = append(kept, k)
	}
	return kept
}

// preStop keeps how long a hook sleeps, or that it does something else.
func preStop(container *v1.Container) *v1.Lifecycle {
	command := []string{"unknown"}
	if took, known := trace.PreStopOf(container); known && took == 0 {
		return nil
	} else if known {
		command = []string{"sleep", strconv.FormatFloat(took.Seconds(), 'f', -1, 64)}
	}
	return &v1.Lifecycle{PreStop: &v1.LifecycleHandler{Exec: &v1.ExecAction{Command: command}}}
}

// probeDelay keeps when a probe begins, with a stand-in for what it does.
func probeDelay(probe *v1.Probe) *v1.Probe {
	if probe == nil || probe.InitialDelaySeconds == 0 {
		return nil
	}
	return &v1.Probe{InitialDelaySeconds: probe.InitialDelaySeconds, ProbeHandler: v1.ProbeHandler{TCPSocket: &v1.TCPSocketAction{Port: intstr.FromInt32(1)}}}
}

func podStatus(s *v1.PodStatus) v1.PodStatus {
	kept := v1.PodStatus{
		Phase:              s.Phase,
		Reason:             s.Reason,
		Message:            s.Message,
		StartTime:          s.StartTime,
		NominatedNodeName:  s.NominatedNodeName,
		AllocatedResources: s.AllocatedResources,
		Resources:          s.Resources,
	}
	for _, c := range s.Conditions {
		condition := v1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, LastTransitionTime: c.LastTransitionTime}
		switch c.Type {
		case v1.DisruptionTarget:
			if words := "critical pod"; strings.Contains(c.Message, words) {
				condition.Message = words
			}
		case v1.PodScheduled, v1.PodReady:
		default:
			continue
		}
		kept.Conditions = append(kept.Conditions, condition)
	}
	return kept
}
