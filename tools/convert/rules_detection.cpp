#include "tools/convert/call.h"

namespace ws::convert {

Rules detection_rules() { return {}; }

}  // namespace ws::convert
