package argo

import (
	"reflect"
	"testing"

	kjson "sigs.k8s.io/json"
)

func TestDecodeReadsAsKubernetesDoes(t *testing.T) {
	type doc struct {
		Name   string         `json:"name"`
		Count  *int64         `json:"count"`
		List   []string       `json:"list"`
		Loose  any            `json:"loose"`
		Fields map[string]any `json:"fields"`
	}
	for _, text := range []string{
		`{"name":"a","count":3,"list":[]}`, `{"Name":"a"}`, `{"name":"a","name":"b"}`, "{\"name\":\"\xff\"}", `{"count":1.5,"name":"a"}`,
		`{"count":null,"list":[null]}`, `{"loose":9007199254740993}`, `{"fields":{"a":[9007199254740993]}}`, `{"name":"a"} {}`, `null`, ``,
	} {
		var got, want doc
		err, wantErr := Decode([]byte(text), &got), kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &want)
		if !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%s gave %#v, %v; want %#v, %v", text, got, err, want, wantErr)
		}
	}
}
