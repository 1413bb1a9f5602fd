package reap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"filippo.io/age"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"unwind/engine/model"
	"unwind/kube"
)

// harmlessAnnotations are all that a copy without values keeps: any other may hold one.
var harmlessAnnotations = []string{
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/sync-options", "argocd.argoproj.io/sync-wave",
}

func copyOf(object kube.Object, recipients []age.Recipient) (model.Copy, error) {
	made := model.Copy{Ref: object.Ref, UID: object.UID, Version: object.Version}
	var err error
	if object.Body == nil {
		made.NoValues = true
		made.Body, err = secretOutline(object.Meta)
	} else if made.Body, err = withoutManagedFields(object.Body); err == nil && object.Ref.GroupKind == model.KindSecret {
		made.Sealed = true
		made.Body, err = seal(made.Body, recipients)
	}
	if err != nil {
		return model.Copy{}, fmt.Errorf("copying %s: %w", object.Ref, err)
	}
	return made, nil
}

func secretOutline(meta model.Meta) ([]byte, error) {
	outline := metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: meta.Ref.Namespace, Name: meta.Ref.Name, UID: types.UID(meta.UID), ResourceVersion: meta.Version,
			CreationTimestamp: metav1.NewTime(meta.Created), Labels: meta.Labels, Annotations: map[string]string{},
		},
	}
	for _, key := range harmlessAnnotations {
		if value, ok := meta.Annotations[key]; ok {
			outline.Annotations[key] = value
		}
	}
	return json.Marshal(outline)
}

// withoutManagedFields leaves every other byte as the server sent it.
func withoutManagedFields(body []byte) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var start int64
	for _, name := range []string{"metadata", "managedFields"} {
		var found bool
		var err error
		if start, found, err = seekMember(decoder, name); !found {
			return body, err
		}
	}
	if err := decoder.SkipValue(); err != nil {
		return nil, err
	}
	before, after := body[:start], bytes.TrimSpace(body[decoder.InputOffset():])
	if bytes.HasSuffix(before, []byte("{")) {
		after = bytes.TrimPrefix(after, []byte(","))
	}
	return slices.Concat(before, after), nil
}

// seekMember enters an object and reads up to a member's value. It gives the
// offset at which what comes before that member ends.
func seekMember(decoder *jsontext.Decoder, name string) (start int64, found bool, err error) {
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return 0, false, cmp.Or(err, errors.New("it is not a Kubernetes object"))
	}
	for {
		start = decoder.InputOffset()
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return 0, false, err
		}
		if token.String() == name {
			return start, true, nil
		}
		if err := decoder.SkipValue(); err != nil {
			return 0, false, err
		}
	}
}

func seal(plain []byte, recipients []age.Recipient) ([]byte, error) {
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, recipients...)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(plain)
	if err := cmp.Or(err, w.Close()); err != nil {
		return nil, err
	}
	return sealed.Bytes(), nil
}

// Unseal gives a copy's JSON, decrypting it if it is sealed.
func Unseal(c model.Copy, identities []age.Identity) ([]byte, error) {
	if !c.Sealed {
		return c.Body, nil
	}
	if len(identities) == 0 {
		return nil, fmt.Errorf("the copy of %s is encrypted, and no age identity was given", c.Ref)
	}
	r, err := age.Decrypt(bytes.NewReader(c.Body), identities...)
	if err != nil {
		return nil, fmt.Errorf("decrypting the copy of %s: %w", c.Ref, err)
	}
	return io.ReadAll(r)
}
