// Walks an ONNX graph, and applies the rules to its nodes.
#pragma once

#include "tools/convert/builder.h"
#include "tools/convert/convert.h"
#include "tools/convert/onnx_file.h"

namespace ws::convert {

// Nothing is fused yet. Only the nodes that the outputs need are looked at.
Builder::Result import_graph(const OnnxModel& model, const Options& options);

}  // namespace ws::convert
