package reap

import "testing"

func TestWithoutManagedFields(t *testing.T) {
	for body, want := range map[string]string{
		`{"kind":"K","metadata":{"name":"a","managedFields":[{"x":"}"}]},"n":1e400}`: `{"kind":"K","metadata":{"name":"a"},"n":1e400}`,
		`{"metadata":{ "managedFields": [] , "name":"a"}}`:                           `{"metadata":{ "name":"a"}}`,
		`{"metadata":{"a":1,"managedFields":[],"b":2}}`:                              `{"metadata":{"a":1,"b":2}}`,
		`{"metadata":{"managedFields":[]}}`:                                          `{"metadata":{}}`,
		`{"data":{"metadata":{"managedFields":1}},"metadata":{"name":"a"}}`:          `{"data":{"metadata":{"managedFields":1}},"metadata":{"name":"a"}}`,
	} {
		if got, err := withoutManagedFields([]byte(body)); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v", body, got, err)
		}
	}
	for _, body := range []string{``, `[]`, `{"metadata":3}`, `{"metadata":{"managedFields":[`} {
		if _, err := withoutManagedFields([]byte(body)); err == nil {
			t.Errorf("%q was accepted", body)
		}
	}
}
