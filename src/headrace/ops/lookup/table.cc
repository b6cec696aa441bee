#include "headrace/ops/lookup/table.h"

namespace headrace {

void Table::CheckTypes(DataType key_type, DataType value_type) const {
  if (key_type == layout_.key_type && value_type == layout_.value_type) return;
  throw InvalidArgument("the table maps ", layout_.key_type, " to ", layout_.value_type, ", but is used with ",
                        key_type, " and ", value_type);
}

void Table::CheckStatic() const {
  if (is_mutable()) throw InvalidArgument("the table is mutable, and only a static one can be initialized");
}

PartialShape Table::ShapeOfValues(const PartialShape& keys) const {
  if (!keys.has_rank()) return {};
  const int outer = keys.rank() - layout_.key_shape.rank();
  if (outer < 0 || !keys.From(outer).Admits(layout_.key_shape)) {
    throw InvalidArgument("the keys have the shape ", keys, ", which must end in a key's, ", layout_.key_shape);
  }
  return keys.Sub(0, outer) + layout_.value_shape;
}

void Table::CheckValuePerKey(const Tensor& keys, const Tensor& values) const {
  const PartialShape wanted = ShapeOfValues(keys.shape());
  if (wanted.Admits(values.shape())) return;
  throw InvalidArgument("the values have the shape ", values.shape(), ", but these keys need ", wanted);
}

void Table::Insert(const Tensor& /*keys*/, const Tensor& /*values*/) {
  throw Unimplemented("nothing can be inserted into a static table");
}

void Table::Remove(const Tensor& /*keys*/) { throw Unimplemented("nothing can be removed from a static table"); }

}  // namespace headrace
