#pragma once

// The whole C++ API. Bad input throws headrace::Error.

#include "headrace/api/op_catalog.h"
#include "headrace/api/session.h"
#include "headrace/formats/graph_io.h"
#include "headrace/model/model.h"
#include "headrace/model/score_csv.h"
#include "headrace/ops.h"
#include "headrace/tensor/tensor_text.h"
