export { temporaryPlan } from '../models/loadable.js';
