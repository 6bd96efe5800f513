export { openModel } from '../../models/open.js';
