package codec_test

import (
	"fmt"
	"net/url"

	"github.com/fencecache/fencecache/codec"
)

func ExampleDefault() {
	type Product struct {
		Name  string
		Sizes []int
	}
	products, _ := codec.Default[Product]()
	fmt.Println(products.Shape())

	_, err := codec.Default[struct{ cost int }]()
	fmt.Println(err)
	// Output:
	// cbor/1 {Name:string,Sizes:[]int}
	// codec: unsupported type: struct { cost int }.cost is unexported and would be lost: export it, give its struct a marshaler and an unmarshaler, tag it cache:"-" to leave it out, or write a Codec
}

type urlCodec struct{}

func (urlCodec) Encode(u *url.URL) ([]byte, error)    { return u.MarshalBinary() }
func (urlCodec) Decode(data []byte) (*url.URL, error) { return url.Parse(string(data)) }
func (urlCodec) Clone(u *url.URL) *url.URL            { return new(*u) }
func (urlCodec) Shape() string                        { return "url/1" }

func ExampleCodec() {
	var links codec.Codec[*url.URL] = urlCodec{}
	data, _ := links.Encode(&url.URL{Scheme: "https", Host: "example.com"})
	fmt.Println(links.Decode(data))
	// Output: https://example.com <nil>
}

func ExampleShapeOf() {
	type Line struct {
		SKU   string `msgpack:"sku"`
		Count int
	}
	fmt.Println("msgpack/1 " + codec.ShapeOf[[]Line]())
	// Output: msgpack/1 []{SKU"msgpack:\"sku\"":string,Count"":int}
}

func ExampleDefault_hiddenFields() {
	type User struct {
		Name     string
		Password string `json:"-" cache:"-"`
		TenantID int    `json:"-" cache:"keep"`
	}
	users, _ := codec.Default[User]()
	data, _ := users.Encode(User{"Ada", "secret", 7})
	user, _ := users.Decode(data)
	fmt.Printf("%+v\n", user)
	// Output: {Name:Ada Password: TenantID:7}
}
