package config

import (
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	utilsysctl "k8s.io/component-helpers/node/util/sysctl"
	policyvalidation "k8s.io/kubernetes/pkg/apis/policy/validation"
)

const mostThreadsPerCore = 16

func validateReleases(path *field.Path, releases []string) (errs field.ErrorList) {
	for i, release := range releases {
		if v, err := version.ParseGeneric(release); err != nil || v.Major() != 1 {
			errs = append(errs, field.Invalid(path.Index(i), release, "must be a Kubernetes version, such as v1.37.5"))
		}
	}
	return errs
}

func validateKubelets(path *field.Path, kubelets []Kubelet) (errs field.ErrorList) {
	for i, kubelet := range kubelets {
		at := path.Index(i)
		errs = append(errs, metavalidation.ValidateLabelSelector(kubelet.NodeSelector, metavalidation.LabelSelectorValidationOptions{}, at.Child("nodeSelector"))...)
		errs = append(errs, validateRoom(at.Child("margin"), kubelet.Margin)...)
		for j, pattern := range kubelet.AllowedUnsafeSysctls {
			if namespace, _, _ := utilsysctl.GetNamespace(pattern); !policyvalidation.IsValidSysctlPattern(pattern) || namespace == utilsysctl.UnknownNamespace {
				errs = append(errs, field.Invalid(at.Child("allowedUnsafeSysctls").Index(j), pattern, "must be a namespaced sysctl, or the start of one and *"))
			}
		}
		if kubelet.CPUManager != nil {
			errs = append(errs, kubelet.CPUManager.validate(at.Child("cpuManager"))...)
		}
	}
	return errs
}

func (m *CPUManager) validate(path *field.Path) field.ErrorList {
	errs := validateOneOf(path.Child("policy"), m.Policy, CPUManagerNone, CPUManagerStatic)
	if *m.FullPCPUsOnly && m.Policy == CPUManagerNone {
		errs = append(errs, field.Forbidden(path.Child("fullPCPUsOnly"), "needs the policy static"))
	}
	if m.ThreadsPerCore < 0 || m.ThreadsPerCore > mostThreadsPerCore || *m.FullPCPUsOnly && m.ThreadsPerCore == 0 {
		errs = append(errs, field.Invalid(path.Child("threadsPerCore"), m.ThreadsPerCore, "must be between 1 and 16"))
	}
	return errs
}
