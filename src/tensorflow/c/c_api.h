/* The part of TensorFlow's C API that headrace implements: loading a graph or a SavedModel, and running it.
 *
 * What a function named New or Allocate returns belongs to the caller, who passes it to the matching Delete. A Delete
 * takes null. A session may be run from many threads at once; any other object serves one thread at a time.
 */
#ifndef TENSORFLOW_C_C_API_H_
#define TENSORFLOW_C_C_API_H_

#include <stddef.h>
#include <stdint.h>

#define TF_CAPI_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Statuses */

typedef enum TF_Code {
  TF_OK = 0,
  TF_CANCELLED = 1,
  TF_UNKNOWN = 2,
  TF_INVALID_ARGUMENT = 3,
  TF_DEADLINE_EXCEEDED = 4,
  TF_NOT_FOUND = 5,
  TF_ALREADY_EXISTS = 6,
  TF_PERMISSION_DENIED = 7,
  TF_RESOURCE_EXHAUSTED = 8,
  TF_FAILED_PRECONDITION = 9,
  TF_ABORTED = 10,
  TF_OUT_OF_RANGE = 11,
  TF_UNIMPLEMENTED = 12,
  TF_INTERNAL = 13,
  TF_UNAVAILABLE = 14,
  TF_DATA_LOSS = 15,
  TF_UNAUTHENTICATED = 16
} TF_Code;

typedef struct TF_Status TF_Status;

TF_CAPI_EXPORT TF_Status* TF_NewStatus(void);
TF_CAPI_EXPORT void TF_DeleteStatus(TF_Status* status);
TF_CAPI_EXPORT TF_Code TF_GetCode(const TF_Status* status);
/* Valid until the status is next used. */
TF_CAPI_EXPORT const char* TF_Message(const TF_Status* status);

/* Buffers */

typedef struct TF_Buffer {
  const void* data;
  size_t length;
  void (*data_deallocator)(void* data, size_t length);
} TF_Buffer;

/* Copies the bytes. */
TF_CAPI_EXPORT TF_Buffer* TF_NewBufferFromString(const void* bytes, size_t length);
TF_CAPI_EXPORT void TF_DeleteBuffer(TF_Buffer* buffer);

/* Strings: the elements of a TF_STRING tensor. */

typedef struct TF_TString {
  uint64_t opaque[3];
} TF_TString;

TF_CAPI_EXPORT void TF_StringInit(TF_TString* string);
TF_CAPI_EXPORT void TF_StringCopy(TF_TString* string, const char* bytes, size_t size);
TF_CAPI_EXPORT const char* TF_StringGetDataPointer(const TF_TString* string);
TF_CAPI_EXPORT size_t TF_StringGetSize(const TF_TString* string);
/* The caller releases the strings that it filled. Those of a run's results go with their tensor. */
TF_CAPI_EXPORT void TF_StringDealloc(TF_TString* string);

/* Tensors */

typedef enum TF_DataType {
  TF_FLOAT = 1,
  TF_DOUBLE = 2,
  TF_INT32 = 3,
  TF_UINT8 = 4,
  TF_INT16 = 5,
  TF_INT8 = 6,
  TF_STRING = 7,
  TF_COMPLEX64 = 8,
  TF_INT64 = 9,
  TF_BOOL = 10,
  TF_QINT8 = 11,
  TF_QUINT8 = 12,
  TF_QINT32 = 13,
  TF_BFLOAT16 = 14,
  TF_QINT16 = 15,
  TF_QUINT16 = 16,
  TF_UINT16 = 17,
  TF_COMPLEX128 = 18,
  TF_HALF = 19,
  TF_RESOURCE = 20,
  TF_VARIANT = 21,
  TF_UINT32 = 22,
  TF_UINT64 = 23
} TF_DataType;

typedef struct TF_Tensor TF_Tensor;

/* Null if the type or shape is invalid, or `length` bytes are too few for them. */
TF_CAPI_EXPORT TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int num_dims, size_t length);
TF_CAPI_EXPORT void TF_DeleteTensor(TF_Tensor* tensor);
TF_CAPI_EXPORT TF_DataType TF_TensorType(const TF_Tensor* tensor);
TF_CAPI_EXPORT int TF_NumDims(const TF_Tensor* tensor);
TF_CAPI_EXPORT int64_t TF_Dim(const TF_Tensor* tensor, int axis);
TF_CAPI_EXPORT void* TF_TensorData(const TF_Tensor* tensor);
TF_CAPI_EXPORT size_t TF_TensorByteSize(const TF_Tensor* tensor);

/* Graphs */

typedef struct TF_Graph TF_Graph;
typedef struct TF_Operation TF_Operation;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;

typedef struct TF_Output {
  TF_Operation* oper;
  int index;
} TF_Output;

TF_CAPI_EXPORT TF_Graph* TF_NewGraph(void);
/* Its operations stay valid as long as a session uses it. */
TF_CAPI_EXPORT void TF_DeleteGraph(TF_Graph* graph);
/* Null if there is none. */
TF_CAPI_EXPORT TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name);
TF_CAPI_EXPORT TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions(void);
TF_CAPI_EXPORT void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* options);
/* Adds the nodes of a serialized GraphDef. An op that headrace lacks is reported by the first run that needs it. */
TF_CAPI_EXPORT void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def,
                                           const TF_ImportGraphDefOptions* options, TF_Status* status);
/* A serialized OpList of the ops that headrace has. */
TF_CAPI_EXPORT TF_Buffer* TF_GetAllOpList(void);

/* Sessions */

typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Session TF_Session;

TF_CAPI_EXPORT TF_SessionOptions* TF_NewSessionOptions(void);
TF_CAPI_EXPORT void TF_DeleteSessionOptions(TF_SessionOptions* options);
/* Takes a serialized ConfigProto. */
TF_CAPI_EXPORT void TF_SetConfig(TF_SessionOptions* options, const void* config, size_t length, TF_Status* status);

TF_CAPI_EXPORT TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status);
/* `graph` must be empty, and gets the model's nodes. */
TF_CAPI_EXPORT TF_Session* TF_LoadSessionFromSavedModel(const TF_SessionOptions* options, const TF_Buffer* run_options,
                                                        const char* folder, const char* const* tags, int num_tags,
                                                        TF_Graph* graph, TF_Buffer* meta_graph_def, TF_Status* status);
TF_CAPI_EXPORT void TF_CloseSession(TF_Session* session, TF_Status* status);
TF_CAPI_EXPORT void TF_DeleteSession(TF_Session* session, TF_Status* status);
/* The caller owns `output_values`, which are all null after a failure. */
TF_CAPI_EXPORT void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options, const TF_Output* inputs,
                                  TF_Tensor* const* input_values, int num_inputs, const TF_Output* outputs,
                                  TF_Tensor** output_values, int num_outputs, const TF_Operation* const* targets,
                                  int num_targets, TF_Buffer* run_metadata, TF_Status* status);

#ifdef __cplusplus
}
#endif

#endif /* TENSORFLOW_C_C_API_H_ */
