#include "headrace/formats/example_json.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include "headrace/base/error.h"
#include "headrace/formats/proto/example.pb.h"

namespace headrace {

void AppendExampleFromJson(std::string_view json, std::string& binary) {
  namespace pb = google::protobuf;
  constexpr const char* kPrefix = "type.googleapis.com";
  const pb::Descriptor& type = *proto::Example::descriptor();
  const std::unique_ptr<pb::util::TypeResolver> types(
      pb::util::NewTypeResolverForDescriptorPool(kPrefix, type.file()->pool()));
  // Going by way of a message would lose the order of the features.
  const auto status = pb::util::JsonToBinaryString(types.get(), StrCat(kPrefix, "/", type.full_name()),
                                                   {json.data(), json.size()}, &binary);
  if (!status.ok()) throw InvalidArgument(Quote(json), " is no tf.Example in JSON: ", std::string(status.message()));
}

}  // namespace headrace
