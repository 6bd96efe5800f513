export { identifyModel, prepareModel } from '../models/identify.js';
