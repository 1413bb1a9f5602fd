package reap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"filippo.io/age"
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

func withoutManagedFields(body []byte) ([]byte, error) {
	var object, metadata map[string]json.RawMessage
	if err := json.Unmarshal(body, &object); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(object["metadata"], &metadata); err != nil {
		return nil, err
	}
	delete(metadata, "managedFields")
	var err error
	if object["metadata"], err = json.Marshal(metadata); err != nil {
		return nil, err
	}
	return json.Marshal(object)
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
