import java.util.ArrayList;
import java.util.List;
import org.apache.flink.table.functions.AggregateFunction;

/**
 * Collects the rows whose first column is highest. Flink's ranking in windows breaks ties, and a join with
 * the maximum would keep every row in state. This function merges, so it also runs before the shuffle.
 */
public final class Leaders extends AggregateFunction<List<Long[]>, Leaders.Ties> {
  /** Rows whose first columns are equal. */
  public static final class Ties {
    public List<Long[]> rows = new ArrayList<>();
  }

  @Override
  public Ties createAccumulator() {
    return new Ties();
  }

  public void accumulate(Ties ties, Long... row) {
    int order = ties.rows.isEmpty() ? 0 : row[0].compareTo(ties.rows.get(0)[0]);
    if (order > 0) {
      ties.rows.clear();
    }
    if (order >= 0) {
      ties.rows.add(row);
    }
  }

  public void merge(Ties ties, Iterable<Ties> others) {
    others.forEach(other -> other.rows.forEach(row -> accumulate(ties, row)));
  }

  @Override
  public List<Long[]> getValue(Ties ties) {
    return ties.rows;
  }
}
