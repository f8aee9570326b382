#include "kernels/score/score.h"

namespace ws {

void score(const Queue& queue, const ConstView& queries, const ConstView& database, const View& scores) {
  require_floats("database", database);
  require(database.shape.rank() == 2, "database is {}, expected [rows, width]", database.shape);
  const int64_t query_count = queries.shape[0], rows = database.shape[0], width = database.shape[1];
  require_tensor("queries", queries, DType::f32, {query_count, width});
  require_tensor("scores", scores, DType::f32, {query_count, rows});
  if (scores.shape.count() == 0) return;
  (queue.is_cuda() ? cuda::score : cpu::score)(queue, {database.dtype, queries.as<float>(), database.data,
                                                       scores.as<float>(), query_count, rows, static_cast<int>(width)});
}

}  // namespace ws
