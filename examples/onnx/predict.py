import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
windows = np.load(sys.argv[2])["X"].astype(np.float32)
(probabilities,) = session.run(None, {"X": windows})
for row in probabilities:
    print(classes[row.argmax()], f"{row.max():.3f}")
