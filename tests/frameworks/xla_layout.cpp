// Compiles only if python/native/xla.h agrees with the header that jaxlib ships.
#include "xla.h"
#include "xla/ffi/api/c_api.h"

#define SAME(ours, field, theirs, their_field) static_assert(offsetof(ours, field) == offsetof(theirs, their_field))

static_assert(XLA_MAJOR == XLA_FFI_API_MAJOR && XLA_MINOR <= XLA_FFI_API_MINOR);
static_assert(XLA_METADATA_EXTENSION == int{XLA_FFI_Extension_Metadata});
static_assert(XLA_INVALID_ARGUMENT == int{XLA_FFI_Error_Code_INVALID_ARGUMENT});
static_assert(XLA_RESOURCE_EXHAUSTED == int{XLA_FFI_Error_Code_RESOURCE_EXHAUSTED});
static_assert(XLA_INTERNAL == int{XLA_FFI_Error_Code_INTERNAL});

SAME(xla_version, minor, XLA_FFI_Api_Version, minor_version);
SAME(xla_metadata, traits, XLA_FFI_Metadata, traits);
SAME(xla_extension, metadata, XLA_FFI_Metadata_Extension, metadata);
SAME(xla_buffer, data, XLA_FFI_Buffer, data);
SAME(xla_buffer, shape, XLA_FFI_Buffer, dims);
SAME(xla_buffers, buffers, XLA_FFI_Args, args);
SAME(xla_buffers, buffers, XLA_FFI_Rets, rets);
SAME(xla_string, bytes, XLA_FFI_ByteSpan, len);
SAME(xla_array, values, XLA_FFI_Array, data);
SAME(xla_attributes, values, XLA_FFI_Attrs, attrs);
SAME(xla_new_error, code, XLA_FFI_Error_Create_Args, errc);
SAME(xla_old_error, error, XLA_FFI_Error_Destroy_Args, error);
SAME(xla_stream, stream, XLA_FFI_Stream_Get_Args, stream);
SAME(xla_new_memory, data, XLA_FFI_DeviceMemory_Allocate_Args, data);
SAME(xla_old_memory, data, XLA_FFI_DeviceMemory_Free_Args, data);
SAME(xla_api, create_error, XLA_FFI_Api, XLA_FFI_Error_Create);
SAME(xla_api, destroy_error, XLA_FFI_Api, XLA_FFI_Error_Destroy);
SAME(xla_api, get_stream, XLA_FFI_Api, XLA_FFI_Stream_Get);
SAME(xla_api, allocate, XLA_FFI_Api, XLA_FFI_DeviceMemory_Allocate);
SAME(xla_api, free, XLA_FFI_Api, XLA_FFI_DeviceMemory_Free);
SAME(xla_call, context, XLA_FFI_CallFrame, ctx);
SAME(xla_call, outputs, XLA_FFI_CallFrame, rets);
SAME(xla_call, attributes, XLA_FFI_CallFrame, attrs);
