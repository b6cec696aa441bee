#pragma once

#include <string>

#include "headrace/model/model_report.h"

namespace headrace::cli {

std::string ReportAsText(const ModelReport& report);
std::string ReportAsJson(const ModelReport& report);

}  // namespace headrace::cli
