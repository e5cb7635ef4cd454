package protocodec_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fencecache/fencecache/codec"
)

type page struct {
	*timestamppb.Timestamp
	Items []*structpb.Value
	ByID  map[int]*wrapperspb.StringValue
}

func TestDefaultStoresNestedMessages(t *testing.T) {
	c, err := codec.Default[page]()
	require.NoError(t, err)
	item := structpb.NewListValue(&structpb.ListValue{Values: []*structpb.Value{}})
	item.ProtoReflect().SetUnknown([]byte("\x78\x01"))
	value := page{&timestamppb.Timestamp{Seconds: 1}, []*structpb.Value{item, nil, {}}, map[int]*wrapperspb.StringValue{7: wrapperspb.String("a")}}
	data, err := c.Encode(value)
	require.NoError(t, err)
	hit, err := c.Decode(data)
	require.NoError(t, err)

	for _, got := range []page{hit, c.Clone(value)} {
		require.EqualValues(t, 1, got.GetSeconds())
		require.True(t, proto.Equal(item, got.Items[0]))
		require.Nil(t, got.Items[0].GetListValue().GetValues())
		require.Nil(t, got.Items[1])
		require.NotNil(t, got.Items[2])
		require.Equal(t, "a", got.ByID[7].GetValue())
		got.ByID[7].Reset()
	}
	require.Equal(t, "a", value.ByID[7].GetValue())

	_, err = c.Encode(page{ByID: map[int]*wrapperspb.StringValue{1: wrapperspb.String("\xff")}})
	var described *codec.ValueError
	require.ErrorAs(t, err, &described)
	require.Equal(t, "protocodec_test.page.ByID[]", described.Path)
}

func TestNestedGolden(t *testing.T) {
	c, err := codec.Default[[]*timestamppb.Timestamp]()
	require.NoError(t, err)
	require.Equal(t, "cbor/1 [](proto/1 @0={1:seconds:int64,2:nanos:int32})", c.Shape())
	data, err := c.Encode([]*timestamppb.Timestamp{nil, {}, {Seconds: 1}})
	require.NoError(t, err)
	require.Equal(t, []byte("\x83\x80\x80\x80"+"\xf6"+"\x40"+"\x42\x08\x01"), data)

	require.Contains(t, codec.ShapeOf[*timestamppb.Timestamp](), "Seconds")
	require.NotContains(t, codec.ShapeOf[*timestamppb.Timestamp](), "MessageState")
}

type oldMessage struct {
	Name             string
	XXX_unrecognized []byte `json:"-"` //nolint:revive // Old generators name it so.
}

func (*oldMessage) ProtoMessage() {}

func TestMessagesThatCannotBeNestedAreRefused(t *testing.T) {
	_, err := codec.Default[[]timestamppb.Timestamp]()
	require.ErrorContains(t, err, "hold it by a pointer")
	_, err = codec.Default[[]*dynamicpb.Message]()
	require.ErrorContains(t, err, "dynamic")
	_, err = codec.Default[[]*oldMessage]()
	require.ErrorContains(t, err, "protoc-gen-go")
}
