// For each pattern on standard input that Go's regexp accepts, prints it and the arguments that it matches, with tabs.
package main

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
)

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		pattern, err := regexp.Compile(lines.Text())
		if err != nil {
			continue
		}
		fmt.Print(lines.Text())
		for _, name := range os.Args[1:] {
			if pattern.MatchString(name) {
				fmt.Print("\t", name)
			}
		}
		fmt.Println()
	}
}
