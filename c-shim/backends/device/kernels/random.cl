KERNEL NAME(BUFFERS, const LAYOUT layout) {
}
