package model

import (
	"reflect"
	"testing"
	"time"
)

// A field that Equal overlooks would never be stored.
func TestEqualSeesEveryField(t *testing.T) {
	original := &Entry{Exit: &Exit{}}
	if !original.Equal(original.Edit()) || original.Equal(nil) {
		t.Fatal("an entry must equal its copy, and not nil")
	}
	for _, part := range []func(*Entry) reflect.Value{
		func(e *Entry) reflect.Value { return reflect.ValueOf(e).Elem() },
		func(e *Entry) reflect.Value { return reflect.ValueOf(e.Exit).Elem() },
	} {
		for i := range part(original).NumField() {
			edited := original.Edit()
			change(part(edited).Field(i))
			if original.Equal(edited) {
				t.Errorf("a change to %s goes unnoticed", part(original).Type().Field(i).Name)
			}
		}
	}
}

func change(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 0)))
	case kind == reflect.Struct:
		change(v.Field(0))
	case kind == reflect.Pointer && !v.IsNil():
		v.SetZero()
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case kind == reflect.String:
		v.SetString("changed")
	case kind == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
