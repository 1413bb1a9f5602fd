// Package fields accounts for every field of Argo CD's Application. One test checks
// the tables against unwind; another, behind the peers tag, against the real Argo CD.
package fields

// handled has the fields that unwind reads, each with a value that must change what it
// makes of the sample Application. An entry also stands for all the fields below it.
var handled = map[string]string{
	"operation": `{}`, // Whatever it asks for, nothing is deleted while there is one.

	"spec.project":               `other`,
	"spec.destination.name":      `other`,
	"spec.destination.namespace": `other`,
	"spec.destination.server":    `other`,
	"spec.sources":               `[{repoURL: other}]`,

	"spec.syncPolicy.automated.allowEmpty": `true`,
	"spec.syncPolicy.automated.enabled":    `false`,
	"spec.syncPolicy.automated.prune":      `true`,
	"spec.syncPolicy.automated.selfHeal":   `true`,
	"spec.syncPolicy.syncOptions":          `[Prune=false]`,

	"spec.sourceHydrator.drySource.repoURL":       `other`,
	"spec.sourceHydrator.syncSource.path":         `other`,
	"spec.sourceHydrator.syncSource.repoURL":      `other`,
	"spec.sourceHydrator.syncSource.targetBranch": `other`,

	"spec.source.chart":          `other`,
	"spec.source.path":           `other`,
	"spec.source.plugin":         `{}`, // The app is observed.
	"spec.source.ref":            `other`,
	"spec.source.repoURL":        `other`,
	"spec.source.tagPrefix":      `other`,
	"spec.source.targetRevision": `other`,

	"spec.source.directory.disableExtensionFilter": `true`,
	"spec.source.directory.exclude":                `other`,
	"spec.source.directory.include":                `other`,
	"spec.source.directory.jsonnet":                `{libs: [other]}`, // An app with Jsonnet is observed.
	"spec.source.directory.recurse":                `true`,

	"spec.source.helm.apiVersions":             `[other]`,
	"spec.source.helm.fileParameters.name":     `other`,
	"spec.source.helm.fileParameters.path":     `other`,
	"spec.source.helm.ignoreMissingValueFiles": `true`,
	"spec.source.helm.kubeVersion":             `other`,
	"spec.source.helm.namespace":               `other`,
	"spec.source.helm.parameters.forceString":  `true`,
	"spec.source.helm.parameters.name":         `other`,
	"spec.source.helm.parameters.value":        `other`,
	"spec.source.helm.passCredentials":         `true`,
	"spec.source.helm.releaseName":             `other`,
	"spec.source.helm.skipCrds":                `true`,
	"spec.source.helm.skipSchemaValidation":    `true`,
	"spec.source.helm.skipTests":               `true`,
	"spec.source.helm.valueFiles":              `[other]`,
	"spec.source.helm.values":                  `other`,
	"spec.source.helm.valuesObject":            `{a: b}`,
	"spec.source.helm.version":                 `other`,

	"spec.source.kustomize.apiVersions":                       `[other]`,
	"spec.source.kustomize.commonAnnotations":                 `{a: b}`,
	"spec.source.kustomize.commonAnnotationsEnvsubst":         `true`,
	"spec.source.kustomize.commonLabels":                      `{a: b}`,
	"spec.source.kustomize.components":                        `[other]`,
	"spec.source.kustomize.ignoreMissingComponents":           `true`,
	"spec.source.kustomize.images":                            `[other]`,
	"spec.source.kustomize.kubeVersion":                       `other`,
	"spec.source.kustomize.labelIncludeTemplates":             `true`,
	"spec.source.kustomize.labelWithoutSelector":              `true`,
	"spec.source.kustomize.namePrefix":                        `other`,
	"spec.source.kustomize.nameSuffix":                        `other`,
	"spec.source.kustomize.namespace":                         `other`,
	"spec.source.kustomize.patches.options":                   `{allowNameChange: true}`,
	"spec.source.kustomize.patches.patch":                     `other`,
	"spec.source.kustomize.patches.path":                      `other`,
	"spec.source.kustomize.patches.target.annotationSelector": `other`,
	"spec.source.kustomize.patches.target.group":              `other`,
	"spec.source.kustomize.patches.target.kind":               `other`,
	"spec.source.kustomize.patches.target.labelSelector":      `other`,
	"spec.source.kustomize.patches.target.name":               `other`,
	"spec.source.kustomize.patches.target.namespace":          `other`,
	"spec.source.kustomize.patches.target.version":            `other`,
	"spec.source.kustomize.replicas.count":                    `2`,
	"spec.source.kustomize.replicas.name":                     `other`,
	"spec.source.kustomize.version":                           `other`,

	"status.conditions.message": `other`,
	"status.conditions.type":    `ComparisonError`,
	"status.health.status":      `Degraded`,
	"status.reconciledAt":       `"2030-01-01T00:00:00Z"`,
	"status.sourceType":         `Plugin`,
	"status.sourceTypes":        `[Plugin]`,

	"status.history.initiatedBy.automated": `false`,
	"status.history.revision":              `other`,
	"status.history.revisions":             `[other]`,
	"status.history.source":                `{repoURL: other}`,
	"status.history.sources":               `[{repoURL: other}]`,

	"status.operationState.message":                         `other`,
	"status.operationState.operation.initiatedBy.automated": `false`,
	"status.operationState.operation.sync.dryRun":           `true`,
	"status.operationState.operation.sync.manifests":        `[other]`,
	"status.operationState.operation.sync.resources":        `[{name: other}]`,
	"status.operationState.operation.sync.syncOptions":      `[ApplyOutOfSyncOnly=true]`,
	"status.operationState.syncResult.resources.group":      `other`,
	"status.operationState.syncResult.resources.kind":       `other`,
	"status.operationState.syncResult.resources.name":       `other`,
	"status.operationState.syncResult.resources.namespace":  `other`,
	"status.operationState.syncResult.resources.status":     `Synced`,
	"status.operationState.phase":                           `Running`,
	"status.operationState.syncResult.revision":             `other`,
	"status.operationState.syncResult.revisions":            `[other]`,
	"status.operationState.syncResult.source":               `{repoURL: other}`,
	"status.operationState.syncResult.sources":              `[{repoURL: other}]`,

	"status.resources.group":           `other`,
	"status.resources.health.status":   `Degraded`,
	"status.resources.hook":            `true`,
	"status.resources.kind":            `Other`,
	"status.resources.name":            `other`,
	"status.resources.namespace":       `other`,
	"status.resources.requiresPruning": `true`,
	"status.resources.status":          `OutOfSync`,

	"status.sync.comparedTo.source":  `{repoURL: other}`,
	"status.sync.comparedTo.sources": `[{repoURL: other}]`,
	"status.sync.revision":           `other`,
	"status.sync.revisions":          `[other]`,
	"status.sync.status":             `OutOfSync`,
}

// harmless has, by their reason, the fields that unwind does not read. An entry
// also stands for all the fields below it.
var harmless = map[string][]string{
	"it is only shown to people": {
		"spec.info", "spec.source.name", "status.summary", "status.controllerNamespace", "status.history.id", "status.history.initiatedBy.username",
		"status.operationState.operation.info", "status.operationState.operation.initiatedBy.username",
	},
	"it decides whether an object is out of sync, and the status gives the outcome": {
		"spec.ignoreDifferences", "status.sync.comparedTo.ignoreDifferences",
	},
	"without a history the last operation counts, and without either the removal waits": {"spec.revisionHistoryLimit"},
	"it only lets an option replace what the kustomization sets, where the build would fail otherwise": {
		"spec.source.kustomize.forceCommonAnnotations", "spec.source.kustomize.forceCommonLabels",
	},
	"Argo CD syncs only what has reached syncSource, which unwind reads": {
		"spec.sourceHydrator.drySource.directory", "spec.sourceHydrator.drySource.helm", "spec.sourceHydrator.drySource.kustomize",
		"spec.sourceHydrator.drySource.path", "spec.sourceHydrator.drySource.plugin", "spec.sourceHydrator.drySource.targetRevision",
		"spec.sourceHydrator.hydrateTo", "status.sourceHydrator",
	},
	"it labels a Namespace that no manifest declares, and so is never in the inventory": {
		"spec.syncPolicy.managedNamespaceMetadata", "status.operationState.syncResult.managedNamespaceMetadata",
	},
	"an operation counts as running until its last retry has ended": {
		"spec.syncPolicy.retry", "status.operationState.operation.retry", "status.operationState.retryCount",
		"status.operationState.operation.sync.autoHealAttemptsCount",
	},
	"revisions say what a status is about, and reconciledAt how old it is": {
		"status.conditions.lastTransitionTime", "status.history.deployStartedAt", "status.history.deployedAt", "status.observedAt",
		"status.operationState.finishedAt", "status.operationState.startedAt",
	},
	"it only explains a health, or says where it is kept; a health that is missing counts as unknown": {
		"status.health.lastTransitionTime", "status.health.message", "status.resourceHealthSource",
		"status.resources.health.lastTransitionTime", "status.resources.health.message",
	},
	"it is what a sync was asked for; syncResult has what it used": {
		"status.operationState.operation.sync.revision", "status.operationState.operation.sync.revisions",
		"status.operationState.operation.sync.source", "status.operationState.operation.sync.sources",
	},
	"it says how one past sync applied or pruned; whether it succeeded is in the phase": {
		"status.operationState.operation.sync.prune", "status.operationState.operation.sync.syncStrategy",
		"status.operationState.syncResult.resources.hookPhase", "status.operationState.syncResult.resources.hookType",
		"status.operationState.syncResult.resources.images", "status.operationState.syncResult.resources.message",
		"status.operationState.syncResult.resources.syncPhase",
	},
	"unwind reads it from the object's own annotations": {"status.resources.requiresDeletionConfirmation", "status.resources.syncWave"},
	"an object's identity has no API version":           {"status.resources.version", "status.operationState.syncResult.resources.version"},
	"a status from before the destination changed lists the objects there as wanted, so they wait": {
		"status.sync.comparedTo.destination",
	},
}
