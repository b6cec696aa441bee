#pragma once

#include <string_view>

#include "tensorflow/c/c_api.h"

namespace headrace::c_api {

std::string_view ViewOf(const TF_TString& string);

// Points a string that owns nothing at bytes that outlive it. A short one is copied.
void PointAt(TF_TString& string, std::string_view bytes);

}  // namespace headrace::c_api
