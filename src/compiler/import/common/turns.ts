export { progressionIn as sweepIn } from './iterations.js';
