package main

func allRows(*options) []row { return coreRows() }
