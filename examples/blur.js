import * as sw from "stridewise";

const image = sw.zeros([6, 8]);
image.slice("2:4", "2:6").fill_(16); // a view: this writes to the image

const windows = image.unfold(0, 3, 1).unfold(1, 3, 1); // [4, 6, 3, 3], and no copy
const weights = sw.tensor([0.25, 0.5, 0.25]);
const blurred = windows.matmul(weights).matmul(weights);

console.log(blurred);
console.log(`Blurred on the ${sw.getBackend()} backend.`);
