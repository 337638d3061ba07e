package cli

import (
	"context"
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wardrikd/wardrik/http/client"
	"github.com/wardrikd/wardrik/protocol"
)

type usageCommand struct {
	By       string   `default:"owner" enum:"owner,agent,model,day,template" help:"What each row is for: ${enum}."`
	From     string   `placeholder:"YYYY-MM-DD" help:"The first day, in UTC."`
	To       string   `placeholder:"YYYY-MM-DD" help:"The last day, which is included."`
	Resource []string `placeholder:"PATTERN" help:"Only the agents that match, such as 'acme/*'."`
	CSV      bool     `name:"csv" help:"Print CSV, for a spreadsheet."`
	clientFlags
}

func (usageCommand) Help() string {
	return `Agents that have been forgotten count too.

	wardrikd usage --by agent --from 2026-03-01 --to 2026-03-31 --csv > march.csv`
}

func (c *usageCommand) Run(ctx context.Context, term console, api *client.Client) error {
	if c.CSV && term.json {
		return failure(exitUsage, "give --csv or --json, not both")
	}
	rows, err := allPages(func(page protocol.Page) ([]protocol.UsageRow, *string, error) {
		got, err := api.UsageReport(ctx, protocol.UsageQuery{
			Selection: protocol.Selection{Resources: c.Resource}, Page: page, From: c.From, To: c.To, By: c.By,
		})
		return got.Rows, got.Next, err
	})
	switch {
	case err != nil:
		return err
	case c.CSV:
		return c.writeCSV(term, rows)
	}
	return term.result(fields{"rows": rows}, func() {
		header := row{strings.ToUpper(c.By), "RUNS", "TOKENS", "COST"}
		list(term, rows, "Nothing was used.", header, func(r protocol.UsageRow) row {
			return row{r.Key, r.Runs, r.Tokens, dollars(r.USD)}
		})
	})
}

func (c *usageCommand) writeCSV(term console, rows []protocol.UsageRow) error {
	records := [][]string{{c.By, "runs", "tokens", "usd"}}
	for _, r := range rows {
		if c.By != "day" {
			r.Key = spreadsheetText(r.Key)
		}
		usd := strconv.FormatFloat(r.USD, 'f', 6, 64)
		records = append(records, []string{r.Key, fmt.Sprint(r.Runs), fmt.Sprint(r.Tokens), usd})
	}
	return csv.NewWriter(term.out).WriteAll(records)
}

// spreadsheetText marks a name that a spreadsheet could take for a formula or a number.
func spreadsheetText(name string) string {
	if first, _ := utf8.DecodeRuneInString(name); name != "" && !unicode.IsLetter(first) {
		name = "'" + name
	}
	// Some spreadsheets split cells at a semicolon, even though the file has commas.
	return strings.ReplaceAll(safeLine(name), ";", ";'")
}

type budgetsCommand struct{ clientFlags }

func (c *budgetsCommand) Run(ctx context.Context, term console, api *client.Client) error {
	budgets, err := api.SharedBudgets(ctx)
	if err != nil {
		return err
	}
	return term.result(fields{"budgets": budgets}, func() {
		header := row{"RESOURCES", "PER", "CAP", "GRANTS", "SPENT", "RESERVED", "EXHAUSTED"}
		list(term, budgets, "There are no shared budgets.", header, func(b protocol.SharedBudget) row {
			// Each amount is shown in the units that the budget caps.
			amount := func(spend protocol.Spend) string {
				var units []string
				if b.USD != nil {
					units = append(units, dollars(spend.USD))
				}
				if b.Tokens != nil {
					units = append(units, fmt.Sprint(spend.Tokens))
				}
				return strings.Join(units, ",")
			}
			limit := protocol.Spend{Tokens: orZero(b.Tokens), USD: orZero(b.USD)}
			return row{
				strings.Join(b.Resources, ","), b.Per, amount(limit), b.Grants,
				amount(orZero(b.Spent)), amount(orZero(b.Reserved)), b.Exhausted,
			}
		})
	})
}

type agentConversationsCommand struct {
	agentArg
	clientFlags
}

func (c *agentConversationsCommand) Run(ctx context.Context, term console, api *client.Client) error {
	all, err := allPages(func(page protocol.Page) ([]protocol.Summary, *string, error) {
		got, err := api.Conversations(ctx, c.Agent, page)
		return got.Conversations, got.Next, err
	})
	if err != nil {
		return err
	}
	return term.result(fields{"conversations": all}, func() {
		header := row{"CONVERSATION", "STATUS", "PENDING", "TOKENS-TODAY", "COST-TODAY"}
		list(term, all, "", header, func(s protocol.Summary) row {
			return row{s.Conversation, s.Status, s.Pending, s.SpentToday.Tokens, dollars(s.SpentToday.USD)}
		})
	})
}
