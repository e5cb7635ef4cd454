package protocodec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/apipb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fencecache/fencecache/codec/protocodec"
)

func requireKept[V proto.Message](t *testing.T, value V) {
	t.Helper()
	c := protocodec.New[V]()
	data, err := c.Encode(value)
	require.NoError(t, err)
	decoded, err := c.Decode(data)
	require.NoError(t, err)
	require.True(t, proto.Equal(value, decoded))
	require.True(t, proto.Equal(value, c.Clone(value)))
}

func TestMessagesComeBackEqual(t *testing.T) {
	document, err := structpb.NewStruct(map[string]any{"a": []any{1, "b", nil}, "c": map[string]any{}})
	require.NoError(t, err)
	document.ProtoReflect().SetUnknown([]byte("\x78\x01"))
	requireKept(t, document)
	requireKept(t, &structpb.Struct{})
	requireKept[*structpb.Struct](t, nil)
	requireKept(t, &descriptorpb.UninterpretedOption_NamePart{}) // Its required fields are unset.
}

func TestCloneSharesNothing(t *testing.T) {
	original := &structpb.ListValue{Values: []*structpb.Value{structpb.NewBoolValue(true)}}
	protocodec.New[*structpb.ListValue]().Clone(original).GetValues()[0].Reset()
	require.True(t, original.GetValues()[0].GetBoolValue())
}

func TestBadInputIsAnError(t *testing.T) {
	c := protocodec.New[*structpb.Struct]()
	cyclic := &structpb.Struct{}
	cyclic.Fields = map[string]*structpb.Value{"self": structpb.NewListValue(&structpb.ListValue{
		Values: []*structpb.Value{structpb.NewStructValue(cyclic)},
	})}
	_, err := c.Encode(cyclic)
	require.ErrorContains(t, err, "cyclic")
	_, err = c.Decode([]byte("\x0a\xff\xff\xff\xff\x07"))
	require.Error(t, err)
	require.Panics(t, func() { protocodec.New[proto.Message]() })
}

func TestGolden(t *testing.T) {
	c := protocodec.New[*timestamppb.Timestamp]()
	require.Equal(t, "proto/1 @0={1:seconds:int64,2:nanos:int32}", c.Shape())
	data, err := c.Encode(&timestamppb.Timestamp{Seconds: 1, Nanos: 2})
	require.NoError(t, err)
	require.Equal(t, []byte("\x08\x01\x10\x02"), data)

	require.Equal(t, "proto/1 @0={1:fields:map[string]message@1} "+
		"@1={1:null_value:oneof(kind)enum(0:NULL_VALUE),2:number_value:oneof(kind)double,"+
		"3:string_value:oneof(kind)string,4:bool_value:oneof(kind)bool,"+
		"5:struct_value:oneof(kind)message@0,6:list_value:oneof(kind)message@2} @2={1:values:[]message@1}",
		protocodec.New[*structpb.Struct]().Shape())
}

func BenchmarkProto(b *testing.B) {
	c := protocodec.New[*apipb.Api]()
	value := &apipb.Api{
		Name: strings.Repeat("d", 180), Version: "v1.2.3",
		Methods: []*apipb.Method{{Name: "Get", RequestTypeUrl: "GetRequest"}, {Name: "List", RequestTypeUrl: "ListRequest"}},
	}
	data, err := c.Encode(value)
	require.NoError(b, err)
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.Encode(value)
		}
		b.ReportMetric(float64(len(data)), "bytes")
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.Decode(data)
		}
	})
	b.Run("clone", func(b *testing.B) {
		for b.Loop() {
			c.Clone(value)
		}
	})
}
