package render

import (
	"context"
	"errors"

	"unwind/engine/model"
)

func (j *job) renderRemoteChart(context.Context, model.Source) error {
	return errors.New("Helm charts cannot be rendered yet")
}

func (j *job) renderChart(context.Context, *files, string, model.Source) error {
	return errors.New("Helm charts cannot be rendered yet")
}

func (j *job) renderKustomization(context.Context, *files, string, model.Source) error {
	return errors.New("kustomizations cannot be built yet")
}
